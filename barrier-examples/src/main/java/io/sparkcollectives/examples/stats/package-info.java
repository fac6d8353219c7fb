/** Column statistics by the Dataset operators. */
package io.sparkcollectives.examples.stats;
