package io.sparkcollectives.internal.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.testing.TestCluster;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.reflect.Proxy;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

@Tag("contract")
@Tag("slow")
class BenchSweepTest {
  private static List<String> run(String flags) {
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    assertThat(
            BenchSweep.parse(List.of(flags.split(" ")))
                .run(TestCluster.shared(), new PrintStream(text, true, UTF_8)))
        .isTrue();
    return text.toString(UTF_8).lines().toList();
  }

  private static List<String[]> cells(List<String> lines) {
    return lines.stream()
        .filter(line -> !line.startsWith("#"))
        .map(line -> line.strip().split(" +"))
        .toList();
  }

  @Test
  void everyCollectiveIsTimedAndRight() {
    List<String> lines = run("-b 8 -e2M --stepfactor=512 -n 2 -w 0 -r 2 --ranks 3");

    assertThat(lines)
        .filteredOn(line -> line.startsWith("# Rank"))
        .hasSize(3)
        .allMatch(line -> line.contains(TestCluster.backend() == Backend.NCCL ? "GPU" : "CPU"));
    assertThat(lines).filteredOn("# Out of bounds values : 0 OK"::equals).hasSize(9);
    List<String[]> rows = cells(lines);
    assertThat(rows).hasSize(9 * 3).allMatch(row -> row[8].equals("0"));
    String[] allReduce = rows.get(2);
    assertThat(allReduce).startsWith("2097152", "524288", "float", "sum", "-1");
    double bandwidth = 2097152 / Double.parseDouble(allReduce[5]) / 1000;
    assertThat(Double.parseDouble(allReduce[6])).isCloseTo(bandwidth, within(0.02));
    assertThat(Double.parseDouble(allReduce[7])).isCloseTo(bandwidth * 4 / 3, within(0.02));
    assertThat(rows.get(5)).as("all_gather").startsWith("2097144", "174762", "float", "none", "-1");
    assertThat(rows.get(8)).as("broadcast").startsWith("2097152", "524288", "float", "none", "2");
  }

  @Test
  void everyTypeAndReductionIsRight() {
    List<String[]> rows =
        cells(run("-b 4K -e 4K -n 1 -w 0 -d all -o all --collective all_reduce --ranks 3"));

    // Six integer types have no average.
    assertThat(rows).hasSize(10 * 5 - 6).allMatch(row -> row[8].equals("0"));
  }

  @Test
  void sizesThatCannotFitAreLeftOut() {
    List<String> lines =
        run("-b 8 -e 100000G -i 50000G -n 1 -w 0 --collective broadcast --ranks 2");

    assertThat(lines).anyMatch(line -> line.endsWith("are left out: the ranks lack the memory."));
    assertThat(cells(lines)).singleElement().matches(row -> row[0].equals("8"));
    assertThatThrownBy(() -> run("-b 50000G --ranks 2")).hasMessageContaining("allows at most");
  }

  @Test
  void ranksOfOneDeviceShareItsMemory() {
    RankDeviceInfo first = new RankDeviceInfo("a", "0", "GPU 0", 600);

    assertThat(
            RankDeviceInfo.largestCase(List.of(first, new RankDeviceInfo("b", "1", "GPU 0", 900))))
        .isEqualTo(200);
    assertThat(
            RankDeviceInfo.largestCase(List.of(first, new RankDeviceInfo("a", "1", "GPU 0", 900))))
        .isEqualTo(100);
  }

  @ParameterizedTest
  @EnumSource
  void oneDamagedValueIsCounted(BenchCollective collective) {
    BenchCase benchCase = new BenchCase(collective, 2, 100, ElementType.FLOAT32, ReduceOp.SUM, 0);

    List<Long> wrong =
        LocalGroup.run(
            2, comm -> new BenchCaseRunner(0, 1, 1).run(damaging(comm), benchCase).wrong());

    assertThat(wrong.get(0) + wrong.get(1)).isPositive();
  }

  /** Changes the first value that rank 0 passes to each call. */
  private static Communicator damaging(Communicator real) {
    return (Communicator)
        Proxy.newProxyInstance(
            BenchSweepTest.class.getClassLoader(),
            new Class<?>[] {Communicator.class},
            (proxy, method, args) -> {
              if (real.rank() == 0 && args != null && args[0] instanceof Buffer input) {
                input.slice(0, 1).copyFrom(new float[] {Float.NaN});
              }
              return method.invoke(real, args);
            });
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          -b 8X                  | -b must be a size like 8, 64K, 256M or 1G, but is '8X'.
          -b 8 -e 4              | -e must be from -b, which is 8
          -b 999999999999G       | -e must be from -b
          -b 8 -i 0              | more than 10000 sizes
          -n 0                   | -n must be from 1 to
          -g 8                   | -g must be 1, but is '8'.
          -d fp8                 | -d must be all, or among int8
          -d int8 -o avg         | -o avg needs a floating-point type
          --collective allreduce | all_reduce, all_gather
          -x 1                   | There is no flag -x.
          -b                     | -b needs a value.
          8                      | Expected a flag, but got '8'.
          """)
  void badFlagsAreNamed(String flags, String message) {
    assertThatThrownBy(() -> BenchSweep.parse(List.of(flags.split(" "))))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(message);
  }
}
