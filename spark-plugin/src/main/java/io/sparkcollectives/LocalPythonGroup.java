package io.sparkcollectives;

import io.sparkcollectives.bridge.LocalRanks;
import java.util.HashMap;
import java.util.Map;

/** The process behind Python's {@code LocalGroup}. Its arguments are a size and settings. */
final class LocalPythonGroup {
  private LocalPythonGroup() {}

  public static void main(String[] arguments) {
    Map<String, String> settings = new HashMap<>();
    for (int i = 1; i < arguments.length; i += 2) {
      settings.put(arguments[i], arguments[i + 1]);
    }
    LocalRanks.serve(
        function -> LocalGroup.run(Integer.parseInt(arguments[0]), settings, function));
  }
}
