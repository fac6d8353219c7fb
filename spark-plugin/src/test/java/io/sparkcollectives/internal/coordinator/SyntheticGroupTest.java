package io.sparkcollectives.internal.coordinator;

import static org.assertj.core.api.Assertions.assertThatCode;

import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.testing.TestCluster;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("slow")
class SyntheticGroupTest {
  @Test
  void theBenchmarksGroupCommits() {
    JavaRDD<Integer> sizes =
        JavaSparkContext.fromSparkContext(TestCluster.shared().sparkContext())
            .parallelize(List.of(128), 1);
    assertThatCode(
            () -> sizes.foreach(n -> new SyntheticGroup(new GroupId(1_000_000, 0), n).run(1)))
        .doesNotThrowAnyException();
  }
}
