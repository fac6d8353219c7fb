package io.sparkcollectives.cudf;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.LocalGroup;
import org.junit.jupiter.api.Test;

class CudfWithoutGpuTest {
  @Test
  void theCpuBackendIsRefusedBeforeCudfLoads() {
    assertThatThrownBy(() -> LocalGroup.run(1, comm -> Cudf.allGather(comm, null)))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("cuDF needs a GPU, but this group runs on the CPU backend");
  }
}
