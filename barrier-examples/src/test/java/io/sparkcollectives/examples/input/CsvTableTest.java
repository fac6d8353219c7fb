package io.sparkcollectives.examples.input;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.sparkcollectives.examples.cli.ExampleException;
import io.sparkcollectives.examples.cli.Options;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.sql.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class CsvTableTest {
  private static final double[][] VALUES = {{1.5, -2}, {1234.25, 4}, {5, 0.6}};

  @ParameterizedTest
  @ValueSource(
      strings = {
        "x,y\n1.5,-2\n1234.25,4\n5,0.6\n",
        "\ufeffx,y\r\n1.5,-2\r\n1234.25,4\r\n5,0.6",
        "x,y\r1.5,-2\r\n1234.25,4\n5,0.6\r",
        "x;y\n1,5;-2\n1.234,25;4\n5;0,6\n",
        "x\ty\n1,5\t\u22122\n1\u00a0234,25\t4\n5\t,6\n",
        "x|y\n15e-1|-2.0\n1234.25|+4\n5.|.6\n",
        "x   y\n 1.5  -2\n1234.25 4\n5 0.6\n",
        "sep=;\nx;y\n1.5;-2\n1234.25;4\n5;0.6\n",
        "x,y\n\"1,5\",-2\n\"1234,25\",4\n5,\"0,6\"\n",
        "\"x\", \"y\"\n\"1.5\", \"-2\"\n\"1,234.25\", \"4\"\n\"5\", \"0.6\"\n",
        "\n x , y \n\n1.5, -2 \n,\n  \n1234.25,4\n5,0.6\n,\n\n",
        "Report 2024,\n,\nx,y\n1.5,-2\n1234.25,4\n5,0.6\n",
        "# from: a, b, c\n# at: 12\nx,y\ncm,m2\n1.5,-2\n1234.25,4\n5,0.6\n",
        "x,y,\n1.5,-2,\n1234.25,4,\n5,0.6,\n",
        ",x,y\n0,1.5,-2\n1,1234.25,4\n2,5,0.6\n",
        "name,x,y\n"
            + "\"a, \"\"b\"\"\n\n"
            + "c\",1.5,-2\n"
            + "5\" nail,1234.25,4\n"
            + "d;1,5,0.6\n"
            + "Total,1240.75,2.6\n",
      })
  void readsTheSameTableFromEachForm(String text) throws IOException {
    CsvTable table = scan(text);
    assertThat(table.names()).containsExactly("x", "y");
    assertThat(values(table)).isDeepEqualTo(VALUES);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "Readings\n", "Readings, May\n\n", "# a, b\n"})
  void readsAFileWithoutAHeader(String title) throws IOException {
    CsvTable table = scan(title + "1.5,-2,a\n1234.25,4,b\n5,0.6,c\n", "--header", "none");
    assertThat(values(table)).isDeepEqualTo(VALUES);
    assertThat(values(scan(title + "1,5;-2\n1234,25;4\n5;0,6\n"))).isDeepEqualTo(VALUES);
  }

  /** Statistical detectors misread these names, which are all the text in a table of numbers. */
  static Stream<Arguments> encodedHeaders() {
    return Stream.of("UTF-8", "UTF-16", "x-UTF-16LE-BOM", "windows-1252")
        .flatMap(
            charset ->
                Stream.of("Höhe;größe", "Länge;Breite", "prix €;coût", "T °C;µg/m³", "x;y")
                    .map(header -> arguments(charset, header)));
  }

  @ParameterizedTest
  @MethodSource("encodedHeaders")
  void eachEncodingGivesTheSameNamesAndNumbers(String charset, String header) throws IOException {
    String text = header + "\n1,5;-2\n1\u00a0234,25;4\n5;0,6\n";
    CsvTable table = scan(List.of(text.getBytes(charset)));
    assertThat(table.names()).containsExactly(header.split(";"));
    assertThat(values(table)).isDeepEqualTo(VALUES);
  }

  @Test
  void readsUtf8WhoseFirstNonAsciiCharacterComesLate() throws IOException {
    double[][] values = values(scan("x,y\n" + "1,2\n".repeat(20_000) + "3,\u22124\n"));
    assertThat(values[20_000]).containsExactly(3, -4);
  }

  @Test
  void utf8AfterAMebibyteOfAsciiNeedsAByteOrderMark() throws IOException {
    String text = "x,y\n" + "1,2\n".repeat(300_000) + "3,\u22124\n";
    assertThatThrownBy(() -> scan(text)).hasMessageContaining("line 300002, column 'y'");
    assertThat(scan("\ufeff" + text).count()).isEqualTo(300_001);
  }

  @Test
  void namesTheCauseOfATruncatedFile(@TempDir Path folder) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (Writer out = new OutputStreamWriter(new GZIPOutputStream(bytes), UTF_8)) {
      for (int i = 0; i < 300_000; i++) {
        out.write(i + ",1\n");
      }
    }
    Path file = folder.resolve("cut.csv.gz");
    Files.write(file, Arrays.copyOf(bytes.toByteArray(), bytes.size() - 100));
    List<InputFile> files = InputFile.list(file.toString(), new Configuration());
    CsvOptions none = CsvOptions.from(new Options(List.of()));

    assertThatThrownBy(() -> CsvTable.scan(files, none, new ColumnSelection(List.of(), List.of())))
        .hasMessageContaining("Cannot read cut.csv.gz: Unexpected end of input");
  }

  static Stream<Arguments> faults() {
    return Stream.of(
        arguments(
            "x,y\n1,2\n3,n/a\n5,\n",
            "line 3, column 'y': 'n/a' is not a finite number. That column has 2 such cells among"
                + " 3"),
        arguments("x,y\n1,2\n3\n", "line 3, column 'y': the cell is empty"),
        arguments("x,y\n1,2\n3,1e999\n", "line 3, column 'y': '1e999' is not a finite number"),
        arguments("x,y\nabout 1,2\n3,4\n", "line 2, column 'x': 'about 1'"),
        arguments("x,y\nn/a,n/a\n3,4\n", "line 2, column 'x': 'n/a'"),
        arguments("x\nNaN\n3\n4\n", "line 2, column 'x': 'NaN'"),
        arguments("x\nabout 2\n3\n4\n", "line 2, column 'x': 'about 2'"),
        arguments("x\n1\noops\n4\n", "line 3, column 'x': 'oops'"),
        arguments("1,oops\n3,4\n5,6\n", "line 1, column 'column2': 'oops'"),
        arguments("1,\n3,4\n5,6\n", "line 1"),
        arguments(
            "x;y\n1.5;2\n2.5;3\n3,5;4\n",
            "line 4, column 'x': '3,5' is not a number with a decimal point"),
        arguments("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells, but the table has 2 columns"),
        arguments("x,y\n1,5,2,5\n3,5,4,5\n", "commas there are decimal"),
        arguments("x\n1,5\n2,5\n", "commas there are decimal"),
        arguments("x,y\n1,2\n3,\"4\n5,6\n", "line 3: a quote is never closed"),
        arguments(
            "x;y\n1.234;2\n", "line 2: the mark in '1.234' may be decimal or may group thousands"),
        arguments("x,y\n\"1,234\",2\n", "Pass --decimal point or --decimal comma"),
        arguments("town,2019,2020\na,5,7\n", "line 1 may be the header or data"),
        arguments("x,y\n", "has no rows of numbers"),
        arguments("", "has no rows of numbers"),
        arguments("x,y\na,b\nc,d\n", "has no numeric column"),
        arguments("PK\3\4\0\0\0\0", "is neither Parquet nor text"));
  }

  @ParameterizedTest
  @MethodSource("faults")
  void namesTheCause(String text, String message) {
    assertThatThrownBy(() -> scan(text))
        .isInstanceOf(ExampleException.class)
        .hasMessageContaining(message);
  }

  @Test
  void optionsSettleWhatIsAmbiguous() throws IOException {
    assertThat(values(scan("x;y\n1.234;2\n", "--decimal", "comma"))[0]).containsExactly(1234, 2);
    assertThat(values(scan("x\n1,5\n", "--separator", ";"))[0]).containsExactly(1.5);
    assertThat(scan("town,2019,2020\na,5,7\n", "--header", "1").names())
        .containsExactly("2019", "2020");
    assertThat(scan("town,2019,2020\na,5,7\n", "--header", "none").count()).isEqualTo(2);
    assertThat(scan("x,y\n1,2\n3,\n", "--exclude", "Y").names()).containsExactly("x");
    assertThat(scan("0,1\n0.5,1.5\n").names()).containsExactly("0", "1");
  }

  @Test
  void saysWhichLinesItSkipped() throws IOException {
    assertThat(scan("Sales\n\ntown;x\na;1,5\nTotal;1,5\n").notes())
        .containsExactly(
            "Format: CSV, separator ';', decimal comma, header on line 3",
            "Skipped lines of 0.csv above the data: 1",
            "Skipped line 5 of 0.csv, a row of totals");
  }

  @Test
  void numbersRowsAcrossFiles() throws IOException {
    CsvTable table =
        scan(Stream.of("x\n7\n8\n", "x\n", "x\n9\n").map(text -> text.getBytes(UTF_8)).toList());
    assertThat(rows(table).stream().map(row -> row.getLong(0))).containsExactly(0L, 1L, 2L);
    assertThat(values(table)).isDeepEqualTo(new double[][] {{7}, {8}, {9}});
    assertThatThrownBy(() -> scan(List.of("x\n1".getBytes(UTF_8), "y\n1".getBytes(UTF_8))))
        .hasMessageContaining("0.csv and 1.csv have different columns");
  }

  private static CsvTable scan(String text, String... args) throws IOException {
    return scan(List.of(text.getBytes(UTF_8)), args);
  }

  private static CsvTable scan(List<byte[]> contents, String... args) throws IOException {
    Options options = new Options(List.of(args));
    return CsvTable.scan(
        IntStream.range(0, contents.size())
            .mapToObj(i -> InputFile.of(i + ".csv", contents.get(i)))
            .toList(),
        CsvOptions.from(options),
        new ColumnSelection(List.of(), options.list("--exclude")));
  }

  private static List<Row> rows(CsvTable table) throws IOException {
    List<Row> rows = new ArrayList<>();
    for (CsvPartition part : table.parts()) {
      try (Stream<Row> each = part.rows()) {
        each.forEach(rows::add);
      }
    }
    return rows;
  }

  private static double[][] values(CsvTable table) throws IOException {
    return rows(table).stream().map(row -> (double[]) row.get(1)).toArray(double[][]::new);
  }
}
