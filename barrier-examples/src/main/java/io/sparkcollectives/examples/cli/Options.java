package io.sparkcollectives.examples.cli;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;

/** A command line of {@code --name}, {@code --name value} and {@code --name=value}. */
public final class Options {
  private final Map<String, List<String>> values = new LinkedHashMap<>();
  private final Set<String> known = new TreeSet<>();

  public Options(List<String> args) {
    Deque<String> rest = new ArrayDeque<>(args);
    while (!rest.isEmpty()) {
      String[] nameAndValue = rest.remove().split("=", 2);
      if (!nameAndValue[0].startsWith("--")) {
        throw new UsageException(
            "Expected an option, but got '%s'.".formatted(String.join("=", nameAndValue)));
      }
      boolean valueFollows = !rest.isEmpty() && !rest.element().startsWith("--");
      String value = nameAndValue.length == 2 ? nameAndValue[1] : valueFollows ? rest.remove() : "";
      values.computeIfAbsent(nameAndValue[0], name -> new ArrayList<>()).add(value);
    }
  }

  public boolean flag(String name) {
    List<String> given = given(name);
    if (!given.stream().allMatch(String::isEmpty)) {
      throw new UsageException(
          "%s takes no value, but got '%s'.".formatted(name, String.join("", given)));
    }
    return !given.isEmpty();
  }

  /** Returns the values of an option that may be repeated. */
  public List<String> all(String name) {
    List<String> given = given(name);
    if (given.contains("")) {
      throw new UsageException(name + " needs a value.");
    }
    return given;
  }

  public Optional<String> text(String name) {
    List<String> given = all(name);
    if (given.size() > 1) {
      throw new UsageException(name + " is given more than once.");
    }
    return given.stream().findFirst();
  }

  /** Returns the parts of a value like {@code a,b}. */
  public List<String> list(String name) {
    return all(name).stream()
        .flatMap(value -> Stream.of(value.split(",", -1)))
        .map(String::strip)
        .toList();
  }

  public Optional<String> oneOf(String name, String... choices) {
    Optional<String> value = text(name);
    if (value.isPresent() && !List.of(choices).contains(value.get())) {
      throw new UsageException(
          "%s must be %s, but is '%s'.".formatted(name, String.join(" or ", choices), value.get()));
    }
    return value;
  }

  public Optional<Integer> integer(String name, int least) {
    Optional<String> value = text(name);
    if (value.isPresent()
        && (!value.get().matches("\\d{1,9}") || Integer.parseInt(value.get()) < least)) {
      throw new UsageException(
          "%s must be a whole number from %d to 999999999, but is '%s'."
              .formatted(name, least, value.get()));
    }
    return value.map(Integer::valueOf);
  }

  /** Throws if an option was given that nobody has asked for. */
  public void refuseOthers() {
    for (String name : values.keySet()) {
      if (!known.contains(name)) {
        throw new UsageException(
            "This command has no option %s. It has %s.".formatted(name, String.join(", ", known)));
      }
    }
  }

  private List<String> given(String name) {
    known.add(name);
    return values.getOrDefault(name, List.of());
  }
}
