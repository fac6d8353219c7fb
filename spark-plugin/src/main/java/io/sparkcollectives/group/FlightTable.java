package io.sparkcollectives.group;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/** What every rank was last doing, with like ranks folded together so that it fits a screen. */
final class FlightTable {
  private static final int MAX_ROWS = 12;
  private static final int MAX_RANGES = 6;

  private record Row(String state, String lastCalls) {}

  private FlightTable() {}

  static String of(List<Seat> seats, Charter charter, long now) {
    Map<Row, BitSet> folded = new LinkedHashMap<>();
    for (Seat seat : seats) {
      String state = seat.describeState(FlightTable::brief);
      Row row =
          new Row((seat.isSilent(charter, now) ? "silent; last " : "") + state, lastCalls(seat));
      folded.computeIfAbsent(row, unused -> new BitSet()).set(seat.rank);
    }
    // The odd ones out come first: they are the likely cause.
    List<Map.Entry<Row, BitSet>> rows = new ArrayList<>(folded.entrySet());
    rows.sort(Comparator.comparingInt(row -> row.getValue().cardinality()));

    List<List<String>> cells = new ArrayList<>(List.of(List.of("ranks", "state", "last calls")));
    BitSet others = new BitSet();
    for (int i = 0; i < rows.size(); i++) {
      var row = rows.get(i);
      if (i < MAX_ROWS - 1 || i == rows.size() - 1) {
        cells.add(List.of(ranges(row.getValue()), row.getKey().state(), row.getKey().lastCalls()));
      } else {
        others.or(row.getValue());
      }
    }
    if (!others.isEmpty()) {
      cells.add(List.of(ranges(others), "various", ""));
    }
    String format = "%-" + widest(cells, 0) + "s  %-" + widest(cells, 1) + "s  %s";
    return cells.stream()
        .map(row -> format.formatted(row.toArray()).stripTrailing())
        .collect(joining("\n"));
  }

  private static int widest(List<List<String>> cells, int column) {
    return cells.stream().mapToInt(row -> row.get(column).length()).max().orElseThrow();
  }

  private static String lastCalls(Seat seat) {
    return seat.report == null
        ? ""
        : seat.report.recent().stream()
            .filter(entry -> !entry.lane().equals(Lane.SETUP))
            .map(entry -> "#" + entry.number() + " " + entry.call())
            .collect(joining(", "));
  }

  /** Leaves out peers and splits, by which ranks that do the same thing would differ. */
  private static String brief(Entry entry) {
    return entry.lane().equals(Lane.SETUP)
        ? entry.call().name()
        : "#" + entry.number() + " " + entry.call().name();
  }

  private static String ranges(BitSet ranks) {
    StringJoiner text = new StringJoiner(",");
    int first = ranks.nextSetBit(0);
    for (int shown = 0; first >= 0 && shown < MAX_RANGES; shown++) {
      int end = ranks.nextClearBit(first);
      text.add(end == first + 1 ? Integer.toString(first) : first + "-" + (end - 1));
      first = ranks.nextSetBit(end);
    }
    return first < 0 ? text.toString() : text + ",... (" + ranks.cardinality() + ")";
  }
}
