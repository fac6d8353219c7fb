package io.sparkcollectives.internal.scheduling;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class RankLocalityTest {
  private static final List<List<String>> ANYWHERE = List.of(List.of(), List.of());

  private static RankLocality afterAGroup(boolean repeats) {
    RankLocality locality = new RankLocality(repeats);
    locality.add(1, "a", "7");
    locality.add(0, "b", "3");
    return locality;
  }

  @Test
  void aGroupOnAllSlotsIsPlacedAsTheOneBefore() {
    assertThat(afterAGroup(true).plan(ANYWHERE, 2, 1))
        .containsExactly(List.of("executor_b_3"), List.of("executor_a_7"));
  }

  @Test
  void noOtherGroupWaitsForAParticularExecutor() {
    assertThat(afterAGroup(false).plan(ANYWHERE, 2, 1)).isEqualTo(ANYWHERE);
    assertThat(afterAGroup(true).plan(ANYWHERE, 3, 1)).isEqualTo(ANYWHERE);
    RankLocality changed = afterAGroup(true);
    changed.forget();
    assertThat(changed.plan(ANYWHERE, 2, 1)).isEqualTo(ANYWHERE);
  }

  @Test
  void aCacheComesFirstButNeverOverfillsItsExecutor() {
    assertThat(afterAGroup(true).plan(List.of(List.of("x"), List.of("x")), 2, 1))
        .containsExactly(List.of("x"), List.of());
  }
}
