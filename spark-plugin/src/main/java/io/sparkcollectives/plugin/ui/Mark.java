package io.sparkcollectives.plugin.ui;

import io.sparkcollectives.group.GroupStatus;
import io.sparkcollectives.group.RankStatus;
import java.util.Comparator;
import java.util.List;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** A reason to point a rank out, the most pressing first. */
enum Mark {
  SILENT("coll-bad", "has sent no heartbeat for %s", RankStatus::silentNanos),
  AWAITED("coll-bad", "has kept others waiting for the last %s", RankStatus::awaitedNanos),
  STRAGGLER("coll-warn", "has held the group back by %s in all", RankStatus::lagNanos);

  private final String tone;
  private final String story;
  private final ToLongFunction<RankStatus> nanos;

  Mark(String tone, String story, ToLongFunction<RankStatus> nanos) {
    this.tone = tone;
    this.story = story;
    this.nanos = nanos;
  }

  static List<Mark> of(RankStatus rank) {
    return Stream.of(values()).filter(mark -> mark.nanos.applyAsLong(rank) > 0).toList();
  }

  /** Returns the ranks that have this mark, the worst first. */
  List<RankStatus> bearers(GroupStatus group) {
    return group.ranks().stream()
        .filter(rank -> nanos.applyAsLong(rank) > 0)
        .sorted(Comparator.comparingLong(nanos).reversed())
        .toList();
  }

  Html badge() {
    return Formats.badge(tone, Formats.words(this));
  }

  /** Returns the rest of a sentence that begins with the rank. */
  String story(RankStatus rank) {
    return story.formatted(Formats.time(nanos.applyAsLong(rank)));
  }
}
