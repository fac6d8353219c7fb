package io.sparkcollectives.internal.sql;

import io.sparkcollectives.internal.sql.rdd.ScalaSeqs;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.sql.catalyst.expressions.Attribute;

/** The fields of a plan node, with what a Scala case class would derive from them. */
record NodeFields<T>(
    StageSpec stage,
    scala.collection.immutable.List<Attribute> output,
    scala.collection.immutable.List<T> children)
    implements Serializable {
  static final int COUNT = 3;

  Object get(int index) {
    return List.of(stage, output, children).get(index);
  }

  String describe(int maxFields) {
    return stage.describe(ScalaSeqs.toJava(output), maxFields);
  }
}
