package io.sparkcollectives.examples.cli;

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** An example's result: lines for a person and, on request, one JSON object after them. */
public final class Report {
  private static final int MAX_LISTED = 16;

  private final PrintStream out;
  private final PrintStream err;
  private final boolean json;
  private final Map<String, Object> fields = new LinkedHashMap<>();
  private @Nullable String failure;

  public Report(PrintStream out, PrintStream err, boolean json) {
    this.out = out;
    this.err = err;
    this.json = json;
  }

  public void line(String text) {
    out.println(text);
  }

  /** Prints a table, unless the JSON object will hold the same figures. */
  public void table(List<List<String>> rows) {
    if (json) {
      return;
    }
    int[] widths = new int[rows.get(0).size()];
    Arrays.setAll(widths, i -> rows.stream().mapToInt(row -> row.get(i).length()).max().orElse(0));
    out.println();
    for (List<String> row : rows) {
      for (int i = 0; i < widths.length; i++) {
        String padding = " ".repeat(widths[i] - row.get(i).length());
        out.print(i == 0 ? row.get(i) + padding : "  " + padding + row.get(i));
      }
      out.println();
    }
    out.println();
  }

  /** Prints to standard error, which keeps the result apart. */
  void progress(String text) {
    err.println(text);
  }

  /** Adds a field to the JSON object. */
  public Report field(String name, Object value) {
    fields.put(name, value);
    return this;
  }

  /** Says which ranks did the work, as they reported it. */
  public void group(String backend, int ranks) {
    String name = backend.toLowerCase(Locale.ROOT);
    field("backend", name).field("ranks", ranks);
    line("Backend: " + name + ", " + ranks + (ranks == 1 ? " rank" : " ranks"));
  }

  /** Makes the command fail once its result has been printed. */
  public void fail(String reason) {
    failure = reason;
  }

  public void finish() throws IOException {
    if (json) {
      out.println(
          new ObjectMapper()
              .writer()
              .with(JsonWriteFeature.ESCAPE_NON_ASCII)
              .writeValueAsString(fields));
    }
    if (failure != null) {
      throw new ExampleException(failure);
    }
  }

  /** Formats a number to thirteen significant digits, without trailing zeros. */
  public static String number(double value) {
    return number(value, 13);
  }

  public static String number(double value, int digits) {
    if (!Double.isFinite(value)) {
      return String.valueOf(value);
    }
    BigDecimal rounded = new BigDecimal(value, new MathContext(digits)).stripTrailingZeros();
    return Math.abs(rounded.scale()) < 20 ? rounded.toPlainString() : rounded.toString();
  }

  /** Lists all of a few items, and both ends of many. */
  public static String list(List<?> items) {
    List<String> texts = items.stream().map(String::valueOf).toList();
    return texts.size() <= MAX_LISTED
        ? String.join(", ", texts)
        : "%s, ..., %s"
            .formatted(String.join(", ", texts.subList(0, 3)), texts.get(texts.size() - 1));
  }
}
