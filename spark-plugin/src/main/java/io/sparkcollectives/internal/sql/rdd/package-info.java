/** The RDDs that carry batches to a stage's ranks and from them. They know no query plan. */
package io.sparkcollectives.internal.sql.rdd;
