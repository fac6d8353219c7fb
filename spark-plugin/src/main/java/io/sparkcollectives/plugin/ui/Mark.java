package io.sparkcollectives.plugin.ui;

import io.sparkcollectives.group.GroupStatus;
import io.sparkcollectives.group.RankStatus;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** A reason to point a rank out, the most pressing first. */
enum Mark {
  SILENT("coll-bad", "has sent no heartbeat for %s"),
  AWAITED("coll-bad", "has kept others waiting for the last %s"),
  STRAGGLER("coll-warn", "has held the group back by %s in all");

  /** A page names so many ranks that have one mark, and counts the rest. */
  static final int MAX_RANKS_NAMED = 3;

  private final String tone;
  private final String story;

  Mark(String tone, String story) {
    this.tone = tone;
    this.story = story;
  }

  private long nanos(RankStatus rank) {
    return switch (this) {
      case SILENT -> rank.silentNanos();
      case AWAITED -> rank.awaitedNanos();
      case STRAGGLER -> rank.lagNanos();
    };
  }

  static List<Mark> of(RankStatus rank) {
    return Stream.of(values()).filter(mark -> mark.nanos(rank) > 0).toList();
  }

  /** Returns the ranks that have this mark, the worst first. */
  List<RankStatus> bearers(GroupStatus group) {
    return group.ranks().stream()
        .filter(rank -> nanos(rank) > 0)
        .sorted(Comparator.comparingLong(this::nanos).reversed())
        .toList();
  }

  Html badge() {
    return Formats.badge(tone, Formats.words(this));
  }

  /** Returns the rest of a sentence that begins with the rank. */
  String story(RankStatus rank) {
    return story.formatted(Formats.time(nanos(rank)));
  }
}
