package io.sparkcollectives.internal.bench;

import static java.util.Objects.requireNonNullElse;

import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A command line as getopt reads it: {@code -b 8}, {@code -b8} and {@code --minbytes=8}. */
final class FlagParser {
  private static final Pattern SIZE = Pattern.compile("(\\d+(?:\\.\\d+)?)([KMG]?)");

  private final Map<String, String> given = new LinkedHashMap<>();

  FlagParser(List<String> args) {
    for (Iterator<String> rest = args.iterator(); rest.hasNext(); ) {
      String word = rest.next();
      if (!word.matches("--?[A-Za-z].*")) {
        throw new IllegalArgumentException("Expected a flag, but got '" + word + "'.");
      }
      boolean isLong = word.startsWith("--");
      int end = !isLong ? 2 : word.contains("=") ? word.indexOf('=') : word.length();
      String name = word.substring(0, end);
      if (end == word.length() && !rest.hasNext()) {
        throw new IllegalArgumentException(name + " needs a value.");
      }
      given.put(name, end == word.length() ? rest.next() : word.substring(isLong ? end + 1 : end));
    }
  }

  /** Takes the value that any of the names was given. */
  private String take(String byDefault, String... names) {
    String value = byDefault;
    for (String name : names) {
      value = requireNonNullElse(given.remove(name), value);
    }
    return value;
  }

  long size(long byDefault, String... names) {
    String value = take(String.valueOf(byDefault), names);
    Matcher size = SIZE.matcher(value.toUpperCase(Locale.ROOT));
    if (!size.matches()) {
      throw refusal(names, "a size like 8, 64K, 256M or 1G", value);
    }
    int power = size.group(2).isEmpty() ? 0 : "KMG".indexOf(size.group(2)) + 1;
    return (long) Math.scalb(Double.parseDouble(size.group(1)), 10 * power);
  }

  int number(int byDefault, int least, int most, String... names) {
    String value = take(String.valueOf(byDefault), names);
    int number = value.matches("\\d{1,9}") ? Integer.parseInt(value) : -1;
    if (number < least || number > most) {
      throw refusal(names, least == most ? "" + least : "from " + least + " to " + most, value);
    }
    return number;
  }

  /** Takes {@code all}, or some of the choices with commas between them. */
  <T> List<T> choices(String byDefault, List<T> all, Function<T, String> nameOf, String... names) {
    String value = take(byDefault, names);
    if (value.equals("all")) {
      return all;
    }
    List<String> known = all.stream().map(nameOf).toList();
    List<String> chosen = List.of(value.split(",", -1));
    if (!known.containsAll(chosen)) {
      throw refusal(names, "all, or among " + String.join(", ", known), value);
    }
    return chosen.stream().distinct().map(name -> all.get(known.indexOf(name))).toList();
  }

  void refuseOthers() {
    if (!given.isEmpty()) {
      throw new IllegalArgumentException(
          "There is no flag " + given.keySet().iterator().next() + ".");
    }
  }

  private static IllegalArgumentException refusal(String[] names, String wanted, String value) {
    return new IllegalArgumentException(
        "%s must be %s, but is '%s'.".formatted(names[0], wanted, value));
  }
}
