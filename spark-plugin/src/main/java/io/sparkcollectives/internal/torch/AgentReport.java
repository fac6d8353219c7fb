package io.sparkcollectives.internal.torch;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What the agent has seen in the training process.
 *
 * @param traces torch's flight recorder of each backend, as torch wrote it
 * @param groups the process groups of which the rank is a member
 * @param destroying the names of those that it is about to destroy
 * @param failing whether it does so while an exception is on its way, which is then the cause of
 *     any call that it lacks
 * @param backgroundThreads Python's threads but for the main one, as the traces name them
 * @param initsBegun how often it has called {@code init_process_group} for all ranks
 * @param seesStarts whether NCCL's entries tell when their kernels begin
 * @param connecting a call on NCCL that the main thread is in, which may be its group's first
 */
record AgentReport(
    Map<String, Trace> traces,
    List<Group> groups,
    Set<String> destroying,
    boolean failing,
    Set<String> backgroundThreads,
    long initsBegun,
    long initsEnded,
    boolean seesStarts,
    @Nullable FirstCall connecting,
    String stack) {
  private static final ObjectMapper JSON =
      new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

  /**
   * A group has calls of its own on each of its backends. {@code members} is as in {@code
   * SequenceId}.
   */
  record Group(String name, String members, List<String> backends) {}

  /** torch makes a group's communicator within its first call, and records the call only then. */
  record FirstCall(String group, String name) {}

  /** The latest entries, oldest first. torch leaves out an empty list. */
  record Trace(@Nullable List<Entry> entries) {}

  /**
   * One call, or one of the parts of a coalesced call, which share a number.
   *
   * @param group a name and a description
   * @param name like {@code nccl:all_reduce}
   * @param state {@code scheduled}, {@code started} or {@code completed}; only the backend {@code
   *     nccl} tells the second
   * @param retired whether torch has seen it end, which on NCCL takes its watchdog a while
   */
  record Entry(
      @JsonProperty("record_id") long id,
      @JsonProperty("time_created_ns") long createdAt,
      @JsonProperty("process_group") List<String> group,
      @JsonProperty("collective_seq_id") long number,
      @JsonProperty("profiling_name") String name,
      @JsonProperty("is_p2p") boolean isMessage,
      @JsonProperty("input_sizes") List<List<Long>> inputShapes,
      @JsonProperty("output_sizes") List<List<Long>> outputShapes,
      @JsonProperty("input_dtypes") List<String> inputTypes,
      @JsonProperty("thread_id") String thread,
      @JsonProperty("state") String state,
      @JsonProperty("retired") boolean retired,
      @JsonProperty("duration_ms") double millis) {}

  static AgentReport parse(byte[] json) {
    try {
      return JSON.readValue(json, AgentReport.class);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
