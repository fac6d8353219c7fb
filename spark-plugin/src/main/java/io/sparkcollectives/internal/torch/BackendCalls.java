package io.sparkcollectives.internal.torch;

import io.sparkcollectives.internal.common.Hashing;
import io.sparkcollectives.internal.protocol.CallRecord;
import io.sparkcollectives.internal.protocol.CallSignature;
import io.sparkcollectives.internal.protocol.CallStats;
import io.sparkcollectives.internal.protocol.FlightRecorder;
import io.sparkcollectives.internal.protocol.SequenceDigest.Coverage;
import io.sparkcollectives.internal.protocol.SequenceId;
import io.sparkcollectives.internal.torch.AgentReport.Entry;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Copies the calls of one backend from torch's flight recorder into the rank's, and follows them
 * until they end. torch's is a ring, so each trace repeats entries and may have lost some.
 */
final class BackendCalls {
  /**
   * A call that torch has not seen end.
   *
   * @param awaited false for a call of a background thread, which holds up no other call
   * @param completed whether its kernel has ended. One that is still being launched seems to have
   */
  record Unfinished(
      CallRecord call,
      long createdAt,
      long bytes,
      boolean awaited,
      boolean started,
      boolean completed) {}

  private record Place(SequenceId sequence, long number) {}

  private final String backend;
  private final Map<String, SequenceId> sequences = new HashMap<>();
  private final Map<SequenceId, Long> issued = new HashMap<>();

  /** torch gives a name again once its group has been destroyed. */
  private final Map<Long, Integer> generations = new HashMap<>();

  private Map<Place, Unfinished> unfinished = Map.of();
  private @Nullable Entry newest;

  /** Unfinished calls that count already, since a training may return before torch retires them. */
  private final Set<Place> counted = new HashSet<>();

  BackendCalls(String backend) {
    this.backend = backend;
  }

  /** Returns them oldest first. */
  List<Unfinished> unfinished() {
    return List.copyOf(unfinished.values());
  }

  /** Returns a call as the first of its group, unless one has been recorded. */
  Optional<CallRecord> asFirst(AgentReport.FirstCall call) {
    return Optional.ofNullable(sequences.get(call.group()))
        .filter(sequence -> !issued.containsKey(sequence))
        .map(sequence -> new CallRecord(sequence, 1, CallSignature.named(call.name())));
  }

  void join(AgentReport.Group group, FlightRecorder recorder) {
    if (!sequences.containsKey(group.name())) {
      long id = Hashing.of(backend.hashCode(), group.name().hashCode(), group.members().hashCode());
      String name =
          group.name().equals("0")
              ? "the default " + backend + " group"
              : backend + " group " + group.name();
      SequenceId sequence =
          SequenceId.observed(
              Hashing.add(id, generations.merge(id, 1, Integer::sum)), name, group.members());
      sequences.put(group.name(), sequence);
      recorder.mark(sequence, Coverage.OPEN);
    }
  }

  /** Records the new calls, and returns what those that have ended add to the rank's figures. */
  CallStats read(List<Entry> entries, AgentReport report, FlightRecorder recorder) {
    int firstNew = indexOfNewest(entries) + 1;
    boolean fromStart = newest == null && (entries.isEmpty() || entries.get(0).id() == 0);
    boolean hasLost = firstNew == 0 && !fromStart;
    if (hasLost) {
      sequences.values().forEach(sequence -> recorder.mark(sequence, Coverage.UNKNOWN));
    }
    newest = entries.isEmpty() ? null : entries.get(entries.size() - 1);

    Map<Place, Unfinished> followed = new LinkedHashMap<>(unfinished);
    Map<Place, Entry> lastParts = new HashMap<>();
    for (int i = 0; i < entries.size(); i++) {
      Entry entry = entries.get(i);
      SequenceId sequence = sequences.get(entry.group().get(0));
      if (sequence == null || entry.isMessage()) {
        continue;
      }
      Place place = new Place(sequence, entry.number());
      lastParts.put(place, entry);
      if (hasLost && i == 0) {
        // The oldest call may lack its first parts, and so its signature.
        issued.merge(sequence, entry.number(), Math::max);
      }
      // Only a call's first part goes into its signature, as a trace may end before the others.
      if (i >= firstNew && entry.number() > issued.getOrDefault(sequence, 0L)) {
        issued.put(sequence, entry.number());
        CallRecord call = recorder.record(sequence, entry.number(), TorchCalls.signatureOf(entry));
        boolean awaited = !report.backgroundThreads().contains(entry.thread());
        followed.put(
            place,
            new Unfinished(
                call, entry.createdAt(), TorchCalls.bytesOf(entry), awaited, false, false));
      }
    }
    return retire(followed, lastParts, backend.equals("nccl") && report.seesStarts());
  }

  private int indexOfNewest(List<Entry> entries) {
    for (int i = entries.size() - 1; newest != null && i >= 0; i--) {
      if (entries.get(i).id() == newest.id() && entries.get(i).createdAt() == newest.createdAt()) {
        return i;
      }
    }
    return -1;
  }

  private CallStats retire(
      Map<Place, Unfinished> followed, Map<Place, Entry> lastParts, boolean seesStarts) {
    // A call that torch refused, or that a CUDA graph captured, may be recorded and never retired.
    Map<SequenceId, Long> newestRetired = new HashMap<>();
    for (Place place : followed.keySet()) {
      Entry last = lastParts.get(place);
      if (last != null && last.retired()) {
        newestRetired.merge(place.sequence(), place.number(), Math::max);
      }
    }
    CallStats ended = CallStats.NONE;
    unfinished = new LinkedHashMap<>();
    for (var each : followed.entrySet()) {
      Unfinished call = each.getValue();
      Entry last = lastParts.get(each.getKey());
      if (last == null
          || call.call().number() <= newestRetired.getOrDefault(call.call().sequence(), 0L)) {
        long nanos = last == null ? 0 : (long) (last.millis() * 1e6);
        ended = ended.plus(forget(each.getKey(), call)).plus(new CallStats(0, 0, nanos, 0));
      } else {
        boolean completed = last.state().equals("completed");
        if (completed && counted.add(each.getKey())) {
          ended = ended.plus(new CallStats(1, call.bytes(), 0, 0));
        }
        unfinished.put(
            each.getKey(),
            new Unfinished(
                call.call(),
                call.createdAt(),
                call.bytes(),
                call.awaited(),
                !seesStarts || !last.state().equals("scheduled"),
                completed));
      }
    }
    return ended;
  }

  /** Returns what a call that is no longer followed has yet to add to the figures. */
  private CallStats forget(Place place, Unfinished call) {
    return counted.remove(place) ? CallStats.NONE : new CallStats(1, call.bytes(), 0, 0);
  }

  /** Stops following some groups, whose calls have all been read or never will be. */
  CallStats leave(Set<String> names, Coverage coverage, FlightRecorder recorder) {
    List<SequenceId> left = new ArrayList<>();
    for (String name : names) {
      SequenceId sequence = sequences.remove(name);
      if (sequence != null) {
        recorder.mark(sequence, coverage);
        left.add(sequence);
      }
    }
    CallStats ended = CallStats.NONE;
    Map<Place, Unfinished> kept = new LinkedHashMap<>();
    for (var each : unfinished.entrySet()) {
      if (left.contains(each.getKey().sequence())) {
        ended = ended.plus(forget(each.getKey(), each.getValue()));
      } else {
        kept.put(each.getKey(), each.getValue());
      }
    }
    unfinished = kept;
    return ended;
  }

  Set<String> groups() {
    return Set.copyOf(sequences.keySet());
  }
}
