package io.sparkcollectives.internal.comm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.LocalGroup;
import io.sparkcollectives.api.LocalFunction;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class CheckpointerTest {
  @Test
  void aLocalGroupKeepsItsLastCheckpoint() {
    LocalFunction<Optional<String>> job =
        comm -> {
          assertThat(comm.restore()).isEmpty();
          comm.checkpoint("old");
          comm.checkpoint("of rank " + comm.rank());
          return comm.restore();
        };
    assertThat(LocalGroup.run(2, job))
        .containsExactly(Optional.of("of rank 0"), Optional.of("of rank 1"));
  }

  @Test
  void aValuePastTheLimitFailsTheGroupEvenIfThatIsCaught() {
    LocalFunction<Integer> job =
        comm -> {
          Checkpointer small = new Checkpointer((RankContextImpl) RankContext.of(comm), 1 << 20);
          small.save(comm, new byte[1000]);
          assertThatThrownBy(() -> small.save(comm, new byte[9 << 20]));
          return 0;
        };
    assertThatThrownBy(() -> LocalGroup.run(1, job)).hasMessageContaining("may take 1.0 MiB");
  }
}
