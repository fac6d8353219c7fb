package io.sparkcollectives.internal.protocol;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.common.Hashing;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One rank's calls on one sequence: the latest in full, and a running hash of all.
 *
 * <p>Ranks report at different moments, so their latest calls may not overlap. The hash is also
 * kept at the last multiple of each power of two, some of which any two heartbeats share. If that
 * number is skipped, the next call stands for it.
 */
final class SequenceLog {
  private static final int ROUTINE_HASHES = 4;

  private final SequenceId sequence;
  private final int history;
  private final Deque<SequenceDigest.RunningHash> latest = new ArrayDeque<>();
  private final Deque<SequenceDigest.RunningHash> checkpoints = new ArrayDeque<>();
  private @Nullable List<SequenceDigest.RunningHash> savedCheckpoints;

  private SequenceDigest.Coverage coverage = SequenceDigest.Coverage.OPEN;

  SequenceLog(SequenceId sequence, int history) {
    this.sequence = sequence;
    this.history = history;
  }

  CallRecord add(CallSignature call) {
    return add(issued() + 1, call);
  }

  /** Another library may skip numbers. All ranks skip the same, unless calls went unobserved. */
  CallRecord add(long number, CallSignature call) {
    boolean hasGap =
        (coverage == SequenceDigest.Coverage.UNKNOWN && number != issued() + 1)
            || (issued() > 0 && hash() == SequenceDigest.RunningHash.NO_HASH);
    long hash =
        hasGap ? SequenceDigest.RunningHash.NO_HASH : Hashing.add(hash(), call.hash(sequence));
    coverage = SequenceDigest.Coverage.OPEN;
    SequenceDigest.RunningHash runningHash = new SequenceDigest.RunningHash(number, hash, call);
    dropCheckpointsBelow(Long.highestOneBit(number ^ issued()));
    checkpoints.add(runningHash);
    if (latest.size() == history) {
      latest.remove();
    }
    latest.add(runningHash);
    return new CallRecord(sequence, number, call);
  }

  /** The highest bit in which a checkpoint differs from the one before is its power of two. */
  private void dropCheckpointsBelow(long power) {
    while (!checkpoints.isEmpty()) {
      SequenceDigest.RunningHash last = checkpoints.removeLast();
      if ((last.number() ^ issued()) >= power) {
        checkpoints.add(last);
        return;
      }
    }
  }

  /** A sequence whose last calls are unknown cannot be said to have ended with the known ones. */
  void limit(SequenceDigest.Coverage next) {
    coverage = coverage == SequenceDigest.Coverage.OPEN ? next : coverage;
  }

  long issued() {
    return checkpoints.isEmpty() ? 0 : checkpoints.getLast().number();
  }

  long hash() {
    return checkpoints.isEmpty() ? 0 : checkpoints.getLast().hash();
  }

  boolean isSaved() {
    return savedCheckpoints != null;
  }

  void save() {
    savedCheckpoints = List.copyOf(checkpoints);
  }

  /** Forgets the calls since {@link #save}. */
  void restore() {
    checkpoints.clear();
    checkpoints.addAll(requireNonNull(savedCheckpoints));
    latest.removeIf(runningHash -> runningHash.number() > issued());
  }

  SequenceDigest digest(long finished, boolean inFull) {
    int recent = inFull ? latest.size() : Math.min(latest.size(), ROUTINE_HASHES);
    Deque<SequenceDigest.RunningHash> hashes = new ArrayDeque<>();
    for (var newest = latest.descendingIterator(); hashes.size() < recent; ) {
      hashes.addFirst(newest.next());
    }
    long firstRecent = hashes.isEmpty() ? issued() + 1 : hashes.getFirst().number();
    for (var newest = checkpoints.descendingIterator(); newest.hasNext(); ) {
      SequenceDigest.RunningHash checkpoint = newest.next();
      if (checkpoint.number() < firstRecent) {
        hashes.addFirst(checkpoint);
      }
    }
    return new SequenceDigest(
        sequence,
        finished,
        hashes.stream()
            .map(
                runningHash ->
                    inFull || (sequence.isObserved() && runningHash.number() >= firstRecent)
                        ? runningHash
                        : new SequenceDigest.RunningHash(
                            runningHash.number(), runningHash.hash(), null))
            .toList(),
        coverage);
  }
}
