package io.sparkcollectives.internal.ml.linear;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.internal.ml.linear.BreezeOptimizer.Search;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

@Tag("versions")
class BreezeOptimizerTest {
  private static final double[] START = {-1.2, 1};

  private static final Objective ROSENBROCK =
      p -> {
        double bend = p[1] - p[0] * p[0];
        return new Objective.Evaluation(
            100 * bend * bend + (1 - p[0]) * (1 - p[0]),
            new double[] {-400 * bend * p[0] - 2 * (1 - p[0]), 200 * bend});
      };

  static Stream<Supplier<BreezeOptimizer>> optimizers() {
    return Stream.of(
        () -> BreezeOptimizer.lbfgs(100, 1e-9),
        () -> BreezeOptimizer.owlqn(100, 1e-9, new double[] {0.1, 0}),
        () -> BreezeOptimizer.lbfgsb(100, 1e-9, new double[] {-2, -2}, new double[] {0.8, 2}));
  }

  @ParameterizedTest
  @MethodSource("optimizers")
  void aSearchResumedFromAnyIterationEndsWithTheSameBits(Supplier<BreezeOptimizer> optimizer) {
    Search whole = optimizer.get().start(ROSENBROCK, START);
    List<byte[]> saved = new ArrayList<>();
    while (!whole.hasEnded()) {
      saved.add(whole.save());
      whole.iterate();
    }
    assertThat(saved).hasSizeGreaterThan(12);

    for (byte[] checkpoint : saved) {
      Search resumed = optimizer.get().resume(ROSENBROCK, checkpoint);
      while (!resumed.hasEnded()) {
        resumed.iterate();
      }
      assertThat(resumed.history()).isEqualTo(whole.history());
      assertThat(resumed.point()).isEqualTo(whole.point());
    }
  }
}
