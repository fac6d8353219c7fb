package io.sparkcollectives.internal.common;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.api.Test;

class NativeLoadingTest {
  @Test
  void aTasksInterruptPassesTheLoadingByAndStaysSet() {
    Thread.currentThread().interrupt();
    boolean seen = NativeLoading.shielded(Thread::interrupted);
    assertThat(Thread.interrupted()).isTrue();
    assertThat(seen).isFalse();
  }

  @Test
  void theLoadersErrorComesAsItIs() {
    Error missing = new UnsatisfiedLinkError("no jninccl");
    assertThatThrownBy(
            () ->
                NativeLoading.shielded(
                    () -> {
                      throw missing;
                    }))
        .isSameAs(missing);
  }
}
