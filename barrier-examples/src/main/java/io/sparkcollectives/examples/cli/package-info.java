/** What all examples share: options, results, progress and errors. */
package io.sparkcollectives.examples.cli;
