package io.sparkcollectives.tools.doctor;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.memory.Bytes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Prints the links' speeds: a line for each kind, and each link where there is room. */
final class LinkTable {
  private static final String INDENT = " ".repeat(11);

  private LinkTable() {}

  static String print(List<Link> links, Backend backend, boolean complete) {
    if (links.isEmpty()) {
      return "";
    }
    List<String> ends =
        links.stream()
            .flatMap(Link::ends)
            .map(Link.End::name)
            .distinct()
            .sorted(Words.ID_ORDER)
            .toList();
    long pairs = ends.size() * (ends.size() - 1L) / 2;
    boolean sampled = links.size() < pairs;
    StringBuilder text =
        new StringBuilder(
            Words.paragraph(
                "links      ",
                "%s, in GB/s, with %s sent there and back"
                    .formatted(
                        sampled ? "a sample of " + links.size() + " of " + pairs : "all pairs",
                        Bytes.format(LinkTrial.bytes(backend)))));
    Link.byKind(links).forEach((kind, alike) -> text.append(summary(kind, alike)));
    if (!sampled) {
      text.append(triangle(links, ends));
    } else if (complete) {
      links.forEach(link -> text.append(Words.paragraph(INDENT, link.describe())));
    }
    return text.toString();
  }

  private static String summary(Link.Kind kind, List<Link> alike) {
    return Words.paragraph(
        INDENT,
        "%d %s: slowest %s, median %s, fastest %s"
            .formatted(
                alike.size(),
                kind.words,
                Link.gigabytes(alike.get(0).bytesPerSecond()),
                Link.gigabytes(alike.get(alike.size() / 2).bytesPerSecond()),
                Link.gigabytes(alike.get(alike.size() - 1).bytesPerSecond())));
  }

  private static String triangle(List<Link> links, List<String> ends) {
    Map<Set<String>, String> speeds = new HashMap<>();
    for (Link link : links) {
      speeds.put(
          Set.of(link.from().name(), link.to().name()), Link.gigabytes(link.bytesPerSecond()));
    }
    int width =
        Stream.concat(ends.stream(), speeds.values().stream())
            .mapToInt(String::length)
            .max()
            .orElseThrow();
    StringBuilder text = new StringBuilder();
    for (int row = 0; row < ends.size(); row++) {
      // The first end has no links to earlier ones, so its row holds the headings.
      List<String> cells = new ArrayList<>(List.of(row == 0 ? "" : ends.get(row)));
      for (String other : ends.subList(0, row == 0 ? ends.size() - 1 : row)) {
        cells.add(row == 0 ? other : requireNonNull(speeds.get(Set.of(ends.get(row), other))));
      }
      text.append(
          cells.stream()
              .map(cell -> " ".repeat(width - cell.length()) + cell)
              .collect(joining(" ", INDENT, "\n")));
    }
    return text.toString();
  }
}
