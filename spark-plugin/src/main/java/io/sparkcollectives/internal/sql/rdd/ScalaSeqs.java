package io.sparkcollectives.internal.sql.rdd;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import scala.collection.JavaConverters;

/** Converts collections with calls that Scala 2.12 and 2.13 both have. */
@SuppressWarnings("deprecation")
public final class ScalaSeqs {
  private ScalaSeqs() {}

  public static <T> scala.collection.immutable.List<T> of(List<? extends T> elements) {
    return JavaConverters.asScalaBuffer(new ArrayList<T>(elements)).toList();
  }

  /** Returns a copy that may be changed. */
  public static <T> List<T> toJava(scala.collection.Iterable<T> elements) {
    return new ArrayList<>(JavaConverters.asJavaCollection(elements));
  }

  static <T> scala.collection.Iterator<T> toScala(Iterator<T> elements) {
    return JavaConverters.asScalaIterator(elements);
  }

  public static <T> Iterator<T> toJava(scala.collection.Iterator<T> elements) {
    return JavaConverters.asJavaIterator(elements);
  }
}
