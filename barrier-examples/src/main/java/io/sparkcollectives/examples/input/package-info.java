/** Reads CSV and Parquet into rows of features. */
package io.sparkcollectives.examples.input;
