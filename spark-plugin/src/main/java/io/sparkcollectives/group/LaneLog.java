package io.sparkcollectives.group;

import io.sparkcollectives.transport.Hashing;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;

/**
 * One rank's calls on one lane: the latest in full, and a running hash of all.
 *
 * <p>Ranks report at different moments, so their latest calls may not overlap. The hash is also
 * kept at the last multiple of each power of two, some of which any two reports share.
 */
final class LaneLog {
  private static final int ROUTINE_MARKS = 4;

  private final Lane lane;
  private final int history;
  private final Deque<Trail.Mark> latest = new ArrayDeque<>();
  private final Deque<Trail.Mark> checkpoints = new ArrayDeque<>();
  private List<Trail.Mark> savedCheckpoints = List.of();

  LaneLog(Lane lane, int history) {
    this.lane = lane;
    this.history = history;
  }

  Entry add(Call call) {
    Trail.Mark last = checkpoints.peekLast();
    long number = last == null ? 1 : last.number() + 1;
    long hash = Hashing.add(last == null ? 0 : last.hash(), call.hash(lane));
    Trail.Mark mark = new Trail.Mark(number, hash, call);
    while (!checkpoints.isEmpty()
        && Long.lowestOneBit(checkpoints.getLast().number()) < Long.lowestOneBit(number)) {
      checkpoints.removeLast();
    }
    checkpoints.add(mark);
    if (latest.size() == history) {
      latest.remove();
    }
    latest.add(mark);
    return new Entry(lane, number, call);
  }

  long issued() {
    return checkpoints.isEmpty() ? 0 : checkpoints.getLast().number();
  }

  void save() {
    savedCheckpoints = List.copyOf(checkpoints);
  }

  /** Forgets the calls since {@link #save}. */
  void restore() {
    checkpoints.clear();
    checkpoints.addAll(savedCheckpoints);
    latest.removeIf(mark -> mark.number() > issued());
  }

  Trail trail(long unfinished, boolean inFull) {
    long firstRecent = issued() - (inFull ? latest.size() : Math.min(latest.size(), ROUTINE_MARKS));
    Deque<Trail.Mark> marks = new ArrayDeque<>();
    for (var newest = latest.descendingIterator(); marks.size() < issued() - firstRecent; ) {
      marks.addFirst(newest.next());
    }
    for (var newest = checkpoints.descendingIterator(); newest.hasNext(); ) {
      Trail.Mark checkpoint = newest.next();
      if (checkpoint.number() <= firstRecent) {
        marks.addFirst(checkpoint);
      }
    }
    return new Trail(
        lane,
        issued() - unfinished,
        marks.stream()
            .map(mark -> inFull ? mark : new Trail.Mark(mark.number(), mark.hash(), null))
            .toList());
  }
}
