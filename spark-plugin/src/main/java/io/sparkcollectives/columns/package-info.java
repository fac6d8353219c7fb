/** Internal: a rank's rows, and the columns that are made of them. */
package io.sparkcollectives.columns;
