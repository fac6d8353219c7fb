package io.sparkcollectives.internal.sql;

import java.io.Serializable;
import java.lang.invoke.SerializedLambda;
import org.apache.commons.lang3.reflect.MethodUtils;

/** Names a user's function for the UI. */
public final class FunctionNames {
  private FunctionNames() {}

  /** Returns its class or method, or the method in which it is written. */
  public static String of(Serializable function) {
    try {
      if (function.getClass().isSynthetic()
          && MethodUtils.invokeMethod(function, true, "writeReplace")
              instanceof SerializedLambda lambda) {
        String owner = lambda.getImplClass().replaceFirst(".*/", "");
        String method = lambda.getImplMethodName();
        // Java's are lambda$METHOD$..., and Scala's $anonfun$METHOD$...
        String around = method.replaceFirst("^(?:lambda|\\$anonfun)\\$([^$]*).*", "$1");
        return (around.equals(method) ? "" : "a lambda in ") + owner + "." + around;
      }
    } catch (ReflectiveOperationException | RuntimeException e) {
      // Its class's name will do.
    }
    return function.getClass().getName();
  }
}
