/**
 * The estimators under the names that they have in Python. PySpark loads a saved stage by importing
 * the name of its Java class. Java programs use {@link io.sparkcollectives.ml}.
 */
package spark_collectives.ml;
