package io.sparkcollectives.manual;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.testing.Sample;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Checks the manual's commands and settings as far as that goes without running them. */
class ShellSamplesTest {
  /** Python has its own test. Anything else that could be run would need one too. */
  private static final Set<String> LANGUAGES =
      Set.of(
          "java",
          "python",
          "sh",
          "bash",
          "xml",
          "yaml",
          "diff",
          "json",
          "properties",
          "dockerfile",
          "text",
          "");

  static Stream<Sample> samples() throws IOException {
    return Sample.all().filter(sample -> !List.of("", "text").contains(sample.language()));
  }

  @ParameterizedTest
  @MethodSource("samples")
  void namesOnlyWhatExists(Sample sample) throws Exception {
    assertThat(sample.language()).as("the language of " + sample).isIn(LANGUAGES);
    assertThat(problems(sample)).as("the problems of " + sample).isEmpty();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          if true; then                                             | syntax error
          python/chek                                               | no file python/chek
          python python/benchmarks/all_reduce.py --round 3          | the flag --round
          mvn verify -Psoak,sock                                    | no profile sock
          A=1 mvn verify -Dtest=MissingTest                         | no test MissingTest
          spark-submit --master local --jar a.jar b.jar             | no flag --jar
          spark-submit spark-collectives_2.13-0.0.1-bundle.jar      | no jar
          spark-submit --class io.sparkcollectives.tools.None a.jar | no class
          spark-submit --class io.sparkcollectives.examples.Main a.jar --jason | the flag --jason
          spark-submit --conf spark.collectives.timeOut=$T a.jar    | is not a setting
          spark-submit --conf spark.collectives.backend=gpu a.jar   | one of auto, nccl, cpu
          """)
  void findsAMistake(String command, String problem) throws Exception {
    assertThat(problems(new Sample("page.md", 1, "sh", command + "\n")))
        .singleElement()
        .asString()
        .contains(problem);
  }

  private static List<String> problems(Sample sample) throws Exception {
    List<String> problems = new ArrayList<>(UnknownNames.problems(sample.code()));
    if (sample.isShell()) {
      syntaxError(sample.code()).ifPresent(problems::add);
      for (List<String> command : sample.commands()) {
        problems.addAll(UnknownFlags.problems(command));
      }
    }
    return problems;
  }

  /** With {@code -n}, bash reads the commands and runs none. */
  private static Optional<String> syntaxError(String code) throws Exception {
    ProcessBuilder command =
        new ProcessBuilder("bash", "-n", "-c", "--", code).redirectErrorStream(true);
    command.environment().put("LC_ALL", "C");
    Process bash = command.start();
    assertThat(bash.waitFor(60, TimeUnit.SECONDS)).as("bash has ended").isTrue();
    String output = new String(bash.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    return bash.exitValue() == 0 ? Optional.empty() : Optional.of(output);
  }
}
