package io.sparkcollectives.examples.kmeans;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class KMeansTest {
  @Test
  void anEmptyRankAndAnEmptyClusterDoNoHarm() {
    double[][] rowsByRank = {{0, 2}, {}, {10, 14}};
    for (KMeans.Model model : fit(rowsByRank, new double[][] {{0}, {100}, {10}}, 1)) {
      assertThat(model.centers()).isDeepEqualTo(new double[][] {{1}, {100}, {12}});
      assertThat(model.sizes()).containsExactly(2, 0, 2);
      assertThat(model.cost()).isEqualTo(10);
      assertThat(model.moved()).isZero();
    }
  }

  @Test
  void aStepThatRunsTwiceChangesNothing() {
    double[][] rowsByRank = {
      new Random(1).doubles(600).toArray(), new Random(2).doubles(90).toArray()
    };
    double[][] start = {{0, 0, 0}, {0.1, 0.1, 0.1}, {0.2, 0.1, 0}};
    KMeans.Model once = fit(rowsByRank, start, 1).get(0);
    assertThat(once.iterations()).isGreaterThan(2);
    assertThat(fit(rowsByRank, start, 2).get(1)).usingRecursiveComparison().isEqualTo(once);
  }

  private static List<KMeans.Model> fit(double[][] rowsByRank, double[][] start, int runsOfAStep) {
    return LocalGroup.run(
        rowsByRank.length,
        comm -> {
          try (Blas blas = Blas.of(comm);
              FeatureMatrix rows =
                  FeatureMatrix.of(
                      blas, blas.copyOf(rowsByRank[comm.rank()]), start[0].length, List.of())) {
            return KMeans.fit(repeatingSteps(comm, runsOfAStep), rows, start, 100, 0, round -> {});
          }
        });
  }

  private static Communicator repeatingSteps(Communicator comm, int runs) {
    InvocationHandler handler =
        (proxy, method, args) -> {
          for (int run = 1; run < runs && method.getName().equals("withRecovery"); run++) {
            method.invoke(comm, args);
          }
          return method.invoke(comm, args);
        };
    return (Communicator)
        Proxy.newProxyInstance(
            Communicator.class.getClassLoader(), new Class<?>[] {Communicator.class}, handler);
  }
}
