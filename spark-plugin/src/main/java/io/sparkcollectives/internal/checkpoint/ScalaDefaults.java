package io.sparkcollectives.internal.checkpoint;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.stream.Stream;

/** Calls methods of Spark's storage to which a release, such as 4.3, adds optional parameters. */
final class ScalaDefaults {
  private ScalaDefaults() {}

  /**
   * Passes Scala's default for each parameter after those given. The name must not be overloaded.
   */
  static Object call(Object target, String name, Object... given) throws IOException {
    Class<?> type = target.getClass();
    Method method =
        Stream.of(type.getMethods())
            .filter(each -> each.getName().equals(name))
            .findAny()
            .orElseThrow(() -> new NoSuchMethodError(type.getName() + "." + name));
    Object[] all = Arrays.copyOf(given, method.getParameterCount());
    try {
      for (int i = given.length; i < all.length; i++) {
        all[i] = type.getMethod(name + "$default$" + (i + 1)).invoke(target);
      }
      return method.invoke(target, all);
    } catch (InvocationTargetException e) {
      throw new IOException(String.valueOf(e.getCause()), e.getCause());
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(method.toString(), e);
    }
  }
}
