/**
 * Collectives on cuDF's columns and tables. Only {@link io.sparkcollectives.cudf.Cudf} is public
 * API. No other package names cuDF's classes, so all others work without its jar.
 */
package io.sparkcollectives.cudf;
