/**
 * The Dataset operators, as nodes of Spark's query plans.
 *
 * <p>One source serves Spark 3.5 and 4.x. Where a Scala signature has {@code Seq}, which is another
 * type in Scala 2.12 than in 2.13, this code gives an immutable {@code List}, which is both.
 */
package io.sparkcollectives.internal.sql;
