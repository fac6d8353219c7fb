package io.sparkcollectives.examples.input;

import java.util.regex.Pattern;

/** The two ways to write a number: 1,234.5 and 1.234,5. */
enum DecimalMark {
  POINT('.', ','),
  COMMA(',', '.');

  private final char mark;
  private final Pattern number;
  private final Pattern thousandsMark;

  DecimalMark(char mark, char other) {
    String thousands = "[" + other + "'\u2019\u00a0\u202f]";
    this.mark = mark;
    this.thousandsMark = Pattern.compile(thousands);
    this.number =
        Pattern.compile(
            "[-+\u2212]?(?:(?:\\d+|[1-9]\\d{0,2}(?:T\\d{3})+)(?:M\\d*)?|M\\d+)(?:[eE][-+]?\\d+)?"
                .replace("T", thousands)
                .replace("M", "[" + mark + "]"));
  }

  /** Returns a cell's finite value, or else NaN. */
  double parse(String cell) {
    double value;
    if (isPlain(cell)) {
      value = Double.parseDouble(cell.replace(mark, '.'));
    } else if (cell.length() < 1000 && number.matcher(cell).matches()) {
      value =
          Double.parseDouble(
              thousandsMark.matcher(cell).replaceAll("").replace(mark, '.').replace('\u2212', '-'));
    } else {
      return Double.NaN;
    }
    return Double.isFinite(value) ? value : Double.NaN;
  }

  /** Returns whether a cell is a number with either mark. */
  static boolean isNumber(String cell) {
    return !Double.isNaN(POINT.parse(cell)) || !Double.isNaN(COMMA.parse(cell));
  }

  /** Nearly all cells are only digits and a mark, which is quicker to see than to match. */
  private boolean isPlain(String cell) {
    int digits = 0;
    int marks = 0;
    for (int i = cell.startsWith("-") ? 1 : 0; i < cell.length(); i++) {
      char c = cell.charAt(i);
      if (c >= '0' && c <= '9') {
        digits++;
      } else if (c != mark || ++marks > 1) {
        return false;
      }
    }
    return digits > 0;
  }
}
