/** Internal: the parts of {@code Bench}. */
package io.sparkcollectives.tools.bench;
