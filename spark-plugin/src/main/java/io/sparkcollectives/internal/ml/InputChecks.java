package io.sparkcollectives.internal.ml;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.internal.comm.RankContext;
import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.Doubles;
import io.sparkcollectives.internal.linalg.FeatureBlock;
import io.sparkcollectives.internal.linalg.FeatureMatrix;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Finds rows to which no model can be fitted, and has all ranks refuse them together. */
final class InputChecks {
  /** No sum of finite numbers overflows once they are multiplied by this. */
  private static final double TINY = 0x1p-64;

  private InputChecks() {}

  /** Returns the rank's rows, or throws {@link InvalidInputException} on all ranks. */
  static FeatureMatrix load(Blas blas, Shard shard, List<ColumnCheck> checks) {
    FeatureMatrix rows = null;
    try {
      String fault = null;
      try {
        if (shard.rowCount() > 0 && shard.width("features") == 0) {
          throw new InvalidInputException("The vectors have no features.");
        }
        rows = FeatureMatrix.load(blas, shard);
        fault = findFault(rows, checks).orElse(null);
      } catch (IllegalArgumentException e) {
        fault = requireNonNull(e.getMessage());
      }
      agree(blas, fault, rows == null ? 0 : rows.rows());
      return requireNonNull(rows);
    } catch (RuntimeException | Error e) {
      if (rows != null) {
        rows.close();
      }
      throw e;
    }
  }

  /** It does not throw what it finds, since an error while a rank is loading fails the job. */
  private static Optional<String> findFault(FeatureMatrix rows, List<ColumnCheck> checks) {
    Blas blas = rows.blas();
    Set<String> faults = new HashSet<>();
    try (Doubles factors = blas.filled(rows.width(), TINY);
        Doubles sums = blas.allocate(rows.maxBlockRows())) {
      Consumer<FeatureBlock> check =
          block -> {
            if (faults.isEmpty()) {
              block.multiply(factors, 1, sums);
              findFault(block, sums.slice(0, block.rows()).toArray(), checks)
                  .ifPresent(faults::add);
            }
          };
      return RankContext.of(blas.comm())
          .load(
              () -> {
                rows.forEachBlock(check);
                return faults.stream().findAny();
              });
    }
  }

  private static Optional<String> findFault(
      FeatureBlock block, double[] rowSums, List<ColumnCheck> checks) {
    for (double sum : rowSums) {
      if (!Double.isFinite(sum)) {
        return Optional.of("Vector values must not be NaN or infinite. Drop or fill them first.");
      }
    }
    for (int i = 0; i < checks.size(); i++) {
      ColumnCheck check = checks.get(i);
      for (double value : block.column(i).toArray()) {
        if (!check.test().test(value)) {
          return Optional.of(
              "Each %s must be %s, but one is %s.".formatted(check.role(), check.rule(), value));
        }
      }
    }
    return Optional.empty();
  }

  private static void agree(Blas blas, @Nullable String fault, int rows) {
    Communicator comm = blas.comm();
    double[] totals = blas.sumInStep(fault == null ? 0 : 1, rows);
    if (totals[0] > 0) {
      List<String> faults =
          comm.withRecovery(() -> comm.allGatherObject(Objects.toString(fault, "")));
      throw new InvalidInputException(
          faults.stream().filter(each -> !each.isEmpty()).findFirst().orElseThrow());
    }
    if (totals[1] == 0) {
      throw new InvalidInputException("The input has no rows.");
    }
  }
}
