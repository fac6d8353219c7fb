package io.sparkcollectives.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.sparkcollectives.examples.cli.ExampleException;
import io.sparkcollectives.testing.Sample;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Gives each of the manual's commands for an example to the real parser. Spark does not start. */
class ManualCommandsTest {
  private static final String PROGRAM = "(.*/)?(barrier-examples/run|barrier-examples-[^/]*\\.jar)";

  static Stream<Arguments> commands() throws IOException {
    return Sample.all()
        .filter(Sample::isShell)
        .flatMap(
            sample ->
                sample.commands().stream()
                    .filter(words -> words.get(0).matches(PROGRAM) || submitsMain(words))
                    .map(words -> words.stream().dropWhile(word -> !word.matches(PROGRAM)).toList())
                    .filter(words -> words.size() > 1)
                    .map(words -> arguments(sample, words.subList(1, words.size()))));
  }

  private static boolean submitsMain(List<String> words) {
    return words.get(0).endsWith("spark-submit")
        && (!words.contains("--class") || words.contains(Main.class.getName()));
  }

  @ParameterizedTest
  @MethodSource("commands")
  void isAccepted(Sample sample, List<String> arguments) {
    ByteArrayOutputStream shown = new ByteArrayOutputStream();
    PrintStream stream = new PrintStream(shown, true, StandardCharsets.UTF_8);
    Main.run(
        arguments,
        conf -> {
          throw new ExampleException("Spark would start.");
        },
        stream,
        stream);
    assertThat(shown.toString(StandardCharsets.UTF_8))
        .as("%s: %s", sample, arguments)
        .startsWith(arguments.contains("--help") ? "usage: " : "error: Spark would start.");
  }
}
