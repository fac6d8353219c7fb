package io.sparkcollectives.examples.input;

import java.util.List;
import java.util.regex.Pattern;

/**
 * One record of a CSV file, without its quotes and the spaces around its cells.
 *
 * @param line where it starts, from 1
 */
record CsvRow(long line, List<String> cells) {
  private static final Pattern MISSING =
      Pattern.compile(
          "(?i)|n/?a|[-+]?(nan|inf|infinity)|null|none|missing|[-?.]+|#[a-z/0]+[!?]|#n/a");

  /** Returns a cell, which is empty past the end of a short row. */
  String cell(int column) {
    return column < cells.size() ? cells.get(column) : "";
  }

  /** Returns the number of cells, less the empty ones at the end. */
  int usedWidth() {
    int width = cells.size();
    while (width > 0 && cells.get(width - 1).isEmpty()) {
      width--;
    }
    return width;
  }

  /** Returns the cells that are not empty. */
  List<String> filled() {
    return cells.stream().filter(cell -> !cell.isEmpty()).toList();
  }

  /** Returns whether a cell is one of the usual ways to write that there is no number. */
  static boolean isMissing(String cell) {
    return MISSING.matcher(cell).matches();
  }

  /** Quotes a cell for a message. */
  static String show(String cell) {
    String shown = cell.length() > 40 ? cell.substring(0, 40) + "..." : cell;
    return "'" + shown.replaceAll("\\p{Cntrl}", " ") + "'";
  }
}
