package io.sparkcollectives.internal.protocol;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a rank tells of one sequence.
 *
 * @param finished how many of its calls have ended
 * @param hashes by rising number; the last is the newest call
 */
public record SequenceDigest(
    SequenceId sequence, long finished, List<RunningHash> hashes, Coverage coverage) {
  /** Whether the newest call that is listed is the rank's newest. */
  public enum Coverage {
    /** It is, so far. */
    OPEN,
    /** It is, and no other will follow. */
    CLOSED,
    /** The rank may have made calls that it failed to observe. */
    UNKNOWN
  }

  /**
   * The running hash after a call.
   *
   * @param hash {@link #NO_HASH} once a call has gone unobserved
   * @param call left out of routine heartbeats, unless the sequence is observed
   */
  public record RunningHash(long number, long hash, @Nullable CallSignature call) {
    static final long NO_HASH = 0;

    private boolean conflictsWith(RunningHash other, SequenceId sequence) {
      if (hash != NO_HASH && other.hash != NO_HASH) {
        return hash != other.hash;
      }
      return call != null && other.call != null && call.hash(sequence) != other.call.hash(sequence);
    }
  }

  public long issued() {
    return hashes.isEmpty() ? 0 : hashes.get(hashes.size() - 1).number();
  }

  /** Returns the lowest number at which both have a hash and the hashes differ, or else 0. */
  public long firstConflictWith(SequenceDigest other) {
    int theirs = 0;
    for (RunningHash runningHash : hashes) {
      while (theirs < other.hashes.size()
          && other.hashes.get(theirs).number() < runningHash.number()) {
        theirs++;
      }
      if (theirs < other.hashes.size()
          && other.hashes.get(theirs).number() == runningHash.number()
          && other.hashes.get(theirs).conflictsWith(runningHash, sequence)) {
        return runningHash.number();
      }
    }
    return 0;
  }

  public Optional<CallSignature> callAt(long number) {
    return hashes.stream()
        .filter(runningHash -> runningHash.number() == number)
        .findFirst()
        .map(RunningHash::call);
  }
}
