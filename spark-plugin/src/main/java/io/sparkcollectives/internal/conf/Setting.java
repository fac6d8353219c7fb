package io.sparkcollectives.internal.conf;

import io.sparkcollectives.internal.protocol.FailureConfig;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import org.apache.spark.network.util.JavaUtils;

/**
 * One setting. Parsing, validation and the table in the manual all come from its declaration.
 *
 * @param name what follows {@link #PREFIX}
 * @param parser throws {@link IllegalArgumentException} with what the value must be
 */
public record Setting<T>(String name, String byDefault, Function<String, T> parser, String text) {
  static final String PREFIX = "spark.collectives.";

  public String key() {
    return PREFIX + name;
  }

  T read(Map<String, String> conf) {
    String value = conf.getOrDefault(key(), byDefault);
    try {
      return parser.apply(value.strip());
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "%s is \"%s\", but must be %s.".formatted(key(), value, e.getMessage()));
    }
  }

  static Function<String, String> oneOf(String... choices) {
    return value -> {
      String lower = value.toLowerCase(Locale.ROOT);
      if (!List.of(choices).contains(lower)) {
        throw new IllegalArgumentException("one of " + String.join(", ", choices));
      }
      return lower;
    };
  }

  static Boolean flag(String value) {
    return oneOf("true", "false").apply(value).equals("true");
  }

  static Integer count(String value) {
    if (!value.matches("[0-9]{1,9}")) {
      throw new IllegalArgumentException("a whole number from 0 to 999999999");
    }
    return Integer.valueOf(value);
  }

  /** Reads a time that may be left out, in which case there is no limit. */
  static Function<String, Duration> limitOfAtLeast(String least) {
    return value ->
        value.isEmpty() || value.equalsIgnoreCase("none")
            ? FailureConfig.LONGEST
            : timeOfAtLeast(least).apply(value);
  }

  /** Reads a time as Spark writes it. A bare number means seconds. */
  static Function<String, Duration> timeOfAtLeast(String least) {
    return value -> {
      String wanted = "a time of at least " + least + ", in whole units like 90s or 30min";
      try {
        long millis = JavaUtils.timeStringAsMs(value.matches("[0-9]+") ? value + "s" : value);
        if (millis < JavaUtils.timeStringAsMs(least)) {
          throw new IllegalArgumentException(wanted);
        }
        return Duration.ofMillis(Math.min(millis, FailureConfig.LONGEST.toMillis()));
      } catch (NumberFormatException e) {
        throw new IllegalArgumentException(wanted, e);
      }
    };
  }
}
