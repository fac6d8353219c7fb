/** Example jobs, and the command that runs them. */
package io.sparkcollectives.examples;
