package io.sparkcollectives.sql;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import scala.collection.immutable.$colon$colon;
import scala.collection.immutable.List$;

/** Converts collections with calls that Scala 2.12 and 2.13 both have. */
final class Seqs {
  private Seqs() {}

  static <T> scala.collection.immutable.List<T> of(List<? extends T> elements) {
    scala.collection.immutable.List<T> list = List$.MODULE$.empty();
    for (int i = elements.size() - 1; i >= 0; i--) {
      list = new $colon$colon<>(elements.get(i), list);
    }
    return list;
  }

  static <T> List<T> toJava(scala.collection.Iterable<T> elements) {
    List<T> list = new ArrayList<>();
    elements.foreach(list::add);
    return list;
  }

  static <T> Iterator<T> toJava(scala.collection.Iterator<T> elements) {
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return elements.hasNext();
      }

      @Override
      public T next() {
        return elements.next();
      }
    };
  }
}
