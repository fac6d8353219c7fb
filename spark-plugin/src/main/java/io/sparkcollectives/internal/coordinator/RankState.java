package io.sparkcollectives.internal.coordinator;

import static java.util.stream.Collectors.joining;

import io.sparkcollectives.internal.common.RankGroup;
import io.sparkcollectives.internal.protocol.CallRecord;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.GroupSpec;
import io.sparkcollectives.internal.protocol.Heartbeat;
import io.sparkcollectives.internal.protocol.InputSize;
import io.sparkcollectives.internal.protocol.OutputLines;
import io.sparkcollectives.internal.protocol.PendingCall;
import io.sparkcollectives.internal.protocol.RankActivity;
import io.sparkcollectives.internal.protocol.RankFault;
import io.sparkcollectives.internal.protocol.RankLocation;
import io.sparkcollectives.internal.protocol.SequenceDigest;
import io.sparkcollectives.internal.protocol.SequenceId;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/** What the coordinator knows of one rank. Times are the coordinator's ticks. */
final class RankState {
  private static final int MAX_STACKS_SHOWN = 3;

  final int rank;

  /** Known once Spark has sent its task there, or it has reported. */
  @Nullable RankLocation location;

  String gpu = "";
  CallStats stats = CallStats.NONE;
  InputSize input = InputSize.NONE;

  /** The newest heartbeat of the current epoch. */
  @Nullable Heartbeat heartbeat;

  long lastHeartbeatAt;

  /** When it was first seen in its current transfer or vote. */
  long waitingSince;

  /** When its transfer last moved data, or last had a reason not to. */
  long progressAt;

  /** When it last had a good reason for not arriving. */
  long excusedAt;

  /** When its input last yielded something. */
  private long inputAt;

  private long serial;
  private long linesSeen;
  private Map<SequenceId, SequenceDigest> digests = Map.of();

  RankState(int rank, long now) {
    this.rank = rank;
    this.lastHeartbeatAt = now;
  }

  /** Returns a copy that later heartbeats do not change. */
  RankState copy() {
    RankState copy = new RankState(rank, lastHeartbeatAt);
    copy.location = location;
    copy.gpu = gpu;
    copy.stats = stats;
    copy.input = input;
    copy.heartbeat = heartbeat;
    copy.waitingSince = waitingSince;
    copy.progressAt = progressAt;
    copy.excusedAt = excusedAt;
    copy.inputAt = inputAt;
    copy.serial = serial;
    copy.digests = digests;
    return copy;
  }

  /**
   * Notes a sign of life, and returns false for a heartbeat that has been overtaken or repeated.
   */
  boolean onHeartbeat(Heartbeat next, long now) {
    if (next.serial() <= serial) {
      return false;
    }
    serial = next.serial();
    location = next.location();
    gpu = next.gpu();
    stats = next.stats();
    input = next.input();
    lastHeartbeatAt = now;
    return true;
  }

  /** Returns the lines that no earlier heartbeat has had. */
  List<String> takeNew(OutputLines output) {
    List<String> lines = output.after(linesSeen);
    linesSeen += lines.size();
    return lines;
  }

  void accept(Heartbeat next, long now) {
    Heartbeat previous = heartbeat;
    if (previous == null || !isSameWait(previous, next)) {
      waitingSince = now;
      progressAt = now;
    } else if (bytesMoved(previous) != bytesMoved(next)) {
      progressAt = now;
    }
    if (previous == null || previous.activity() == RankActivity.LOADING) {
      excusedAt = now;
    }
    if (previous == null || previous.inputProgress() != next.inputProgress()) {
      inputAt = now;
    }
    heartbeat = next;
    digests = new HashMap<>();
    next.digests().forEach(digest -> digests.put(digest.sequence(), digest));
  }

  boolean hasReported() {
    return serial > 0;
  }

  /** Returns for how long its heartbeats have shown the same wait or activity. */
  long nanosInWait() {
    return lastHeartbeatAt - waitingSince;
  }

  long nanosWithoutInput() {
    return heartbeat == null || heartbeat.inputProgress() == 0 ? 0 : lastHeartbeatAt - inputAt;
  }

  void forgetEpoch() {
    heartbeat = null;
    digests = Map.of();
  }

  private static boolean isSameWait(Heartbeat before, Heartbeat after) {
    PendingCall then = before.pending();
    PendingCall now = after.pending();
    if (then == null || now == null) {
      return then == null
          && now == null
          && before.activity() == after.activity()
          && before.votesPassed() == after.votesPassed();
    }
    return then.first().equals(now.first()) && then.watched() == now.watched();
  }

  private static long bytesMoved(Heartbeat heartbeat) {
    return heartbeat.pending() == null ? 0 : heartbeat.pending().bytesMoved();
  }

  @Nullable PendingCall pending() {
    return heartbeat == null ? null : heartbeat.pending();
  }

  RankActivity activity() {
    return heartbeat == null ? RankActivity.JOINING : heartbeat.activity();
  }

  @Nullable CallRecord lastCall() {
    List<CallRecord> recent = heartbeat == null ? List.of() : heartbeat.recent();
    return recent.isEmpty() ? null : recent.get(recent.size() - 1);
  }

  /** Returns whether it has missed enough heartbeats for that to be worth saying. */
  boolean isSilent(GroupSpec spec, long now) {
    return now - lastHeartbeatAt > Math.max(5 * spec.heartbeatNanos(), 1_000_000_000L);
  }

  /** Says what it is doing, as the rest of a sentence that begins with the rank. */
  String describeState(Function<CallRecord, String> describeCall) {
    if (heartbeat == null) {
      return "has not reported";
    }
    RankFault fault = heartbeat.fault();
    PendingCall pending = heartbeat.pending();
    String place =
        pending == null
            ? heartbeat.activity().describe()
            : "is in " + describeCall.apply(pending.first());
    if (fault == null) {
      return place;
    }
    return fault.kind() == RankFault.Recoverability.TRANSPORT
        ? place + ", with an error"
        : "has failed";
  }

  List<SequenceDigest> digests() {
    return heartbeat == null ? List.of() : heartbeat.digests();
  }

  @Nullable SequenceDigest digest(SequenceId sequence) {
    return digests.get(sequence);
  }

  /** Returns whether another library makes its calls, whose groups cannot be rebuilt in place. */
  boolean hasObservedCalls() {
    return digests.keySet().stream().anyMatch(SequenceId::isObserved);
  }

  /** Returns whether it has had groups of another library's, and has destroyed them all. */
  boolean hasLeftObservedGroups() {
    List<SequenceDigest> groups =
        digests().stream()
            .filter(digest -> digest.sequence().isObserved())
            .filter(digest -> !digest.sequence().equals(SequenceId.OBSERVED_SETUP))
            .toList();
    return !groups.isEmpty()
        && groups.stream().allMatch(digest -> digest.coverage() == SequenceDigest.Coverage.CLOSED);
  }

  /** Returns lines that say where the ranks' training processes are, the odd ones out first. */
  static String describeStacks(List<RankState> states) {
    Map<String, List<RankState>> byStack = new LinkedHashMap<>();
    for (RankState state : states) {
      if (state.heartbeat != null && !state.heartbeat.stack().isEmpty()) {
        byStack.computeIfAbsent(state.heartbeat.stack(), unused -> new ArrayList<>()).add(state);
      }
    }
    return byStack.entrySet().stream()
        .sorted(Comparator.comparingInt(same -> same.getValue().size()))
        .limit(MAX_STACKS_SHOWN)
        .map(same -> "\nPython stack of " + describe(same.getValue()) + ":\n" + same.getKey())
        .collect(joining());
  }

  /** Returns the ranks that take part in a sequence's calls. */
  static List<RankState> on(SequenceId sequence, List<RankState> states) {
    if (sequence.isPair()) {
      return List.of(states.get(sequence.from()), states.get(sequence.to()));
    }
    if (sequence.isObserved()) {
      IntPredicate isMember = sequence.observedMembers();
      return states.stream().filter(state -> isMember.test(state.rank)).toList();
    }
    return sequence.group() == RankGroup.WHOLE_GROUP
        ? states
        : states.stream().filter(state -> state.digests.containsKey(sequence)).toList();
  }

  long votesPassed() {
    return heartbeat == null ? 0 : heartbeat.votesPassed();
  }

  /** Returns whether it is voting in the vote after {@code votesPassed}. */
  boolean isVoting(long votesPassed) {
    return heartbeat != null
        && heartbeat.activity().isVote()
        && heartbeat.votesPassed() == votesPassed;
  }

  /** Names some ranks, and no more than fit a line. */
  static String describe(List<RankState> states) {
    int shown = states.size() <= 5 ? states.size() : 3;
    String named = states.stream().limit(shown).map(RankState::toString).collect(joining(", "));
    return shown == states.size()
        ? named
        : named + " and " + (states.size() - shown) + " more ranks";
  }

  @Override
  public String toString() {
    return location == null ? "rank " + rank : location.describe(rank);
  }
}
