package io.sparkcollectives.internal.protocol;

import io.sparkcollectives.internal.common.RankGroup;
import java.math.BigInteger;
import java.util.function.IntPredicate;

/**
 * A sequence of calls on which some ranks must agree: a communicator's collectives, or the messages
 * from one rank to another. {@code from} and {@code to} are ranks in the whole group.
 *
 * @param observedName empty, unless another library makes the calls and the rank only learns of
 *     them afterwards
 * @param members the ranks of an observed sequence as a set of bits, in hexadecimal; empty for all
 */
public record SequenceId(long group, int from, int to, String observedName, String members) {
  /** The library's own calls, kept apart so that the user's are numbered from 1. */
  public static final SequenceId SETUP = new SequenceId(RankGroup.WHOLE_GROUP, -2, -2);

  /** Stands for the votes in the analysis of waits. No call is recorded on it. */
  public static final SequenceId VOTE = new SequenceId(RankGroup.WHOLE_GROUP, -3, -3);

  /** The calls in which all ranks join another library. */
  public static final SequenceId OBSERVED_SETUP = observed(-1, "torch's set-up", "");

  public SequenceId(long group, int from, int to) {
    this(group, from, to, "", "");
  }

  /** Returns the collectives of another library's group. */
  public static SequenceId observed(long group, String name, String members) {
    return new SequenceId(group, -1, -1, name, members);
  }

  public IntPredicate observedMembers() {
    return members.isEmpty() ? rank -> true : new BigInteger(members, 16)::testBit;
  }

  public boolean isObserved() {
    return !observedName.isEmpty();
  }

  public static SequenceId ofCollectives(long group) {
    return new SequenceId(group, -1, -1);
  }

  public boolean isPair() {
    return from >= 0;
  }

  /** Names the call with the given number, counted from 1. */
  public String describe(long number) {
    if (isObserved()) {
      return "operation " + number + " of " + observedName;
    }
    String split = group == RankGroup.WHOLE_GROUP ? "" : " of split %04x".formatted(group >>> 48);
    if (isPair()) {
      return "message " + number + split + " from rank " + from + " to rank " + to;
    }
    return (equals(SETUP) ? "set-up step " : "operation ") + number + split;
  }
}
