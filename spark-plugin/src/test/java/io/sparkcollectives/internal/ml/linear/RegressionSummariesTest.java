package io.sparkcollectives.internal.ml.linear;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.testing.RegressionData;
import io.sparkcollectives.testing.TestCluster;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("versions")
class RegressionSummariesTest {
  @Test
  void thisSparkNeedsNoJobForASummaryButItsConstructorWouldServe() {
    RegressionData data = RegressionData.of(new Random(0), 20, 2, 0);
    double[] zeros = new double[2];
    Map<String, Object> values =
        RegressionSummaries.values(
            new LinearRegressionModel("zeros", Vectors.dense(zeros), 0, 1),
            data.toDataset(TestCluster.shared(), 1),
            new LinearSolution(zeros, 0, 1, new double[1], new double[1]),
            new FitMetrics(20, 0, 0, 0, 0));

    assertThat(RegressionSummaries.knowsAllFields(values)).isTrue();
    assertThat(RegressionSummaries.constructed(values).meanAbsoluteError())
        .isCloseTo(Arrays.stream(data.labels()).map(Math::abs).sum() / 20, within(1e-12));
  }
}
