package io.sparkcollectives.api;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/**
 * One rank's handle on its group. One thread at a time may use it.
 *
 * <p>All ranks must make the same collective calls in the same order. A call follows earlier work
 * on {@link #stream}, and blocks until its result is there. Buffers that are passed in are only
 * borrowed; after a failure their contents are undefined.
 *
 * <p>A bad argument throws {@link IllegalArgumentException} before anything is sent. Every call
 * that talks to other ranks can throw:
 *
 * <ul>
 *   <li>{@link CollectiveMismatchException} if the ranks disagree on a call
 *   <li>{@link CollectiveTimeoutException} if a rank does not arrive within {@code
 *       spark.collectives.timeout}, or the call stalls for {@code spark.collectives.stallTimeout}
 *   <li>{@link TransportException} if NCCL or the network reports an error
 *   <li>{@link PeerFailedException} if another rank fails first
 * </ul>
 */
public interface Communicator {
  /** Returns this rank's number, from 0. */
  int rank();

  /** Returns the number of ranks. */
  int size();

  /** Returns this rank's number among the ranks on its host. */
  int localRank();

  /** Returns the CUDA device of this rank, or -1 on the CPU backend. */
  int device();

  /** Returns how often Spark has run this stage before: 0 at first. */
  int attempt();

  /** Returns how often this attempt has been rebuilt in place by {@link #withRecovery}. */
  int recoveries();

  /**
   * Reports values, such as a loss, for the Collectives tab to plot by step. It is not collective,
   * and never waits. A step that is not past a name's last replaces its values from there on.
   *
   * @throws IllegalArgumentException for a null, a name of over 100 characters, or a rank's 33rd
   *     name
   */
  void report(long step, Map<String, Double> values);

  /** Returns what carries this group's data. */
  Backend backend();

  /** Returns zeroed memory on this rank's device. The caller closes it. */
  Buffer allocate(ElementType type, long count);

  /** Returns the {@code cudaStream_t} that calls and copies run on, or 0 on the CPU backend. */
  long stream();

  /**
   * Reduces {@code buffer} across all ranks, in place. Afterwards all ranks hold the same bits.
   * Ranks must agree on the type, the count and {@code op}.
   */
  void allReduce(Buffer buffer, ReduceOp op);

  /** Reduces an array in place, as {@link #allReduce(Buffer, ReduceOp)} does. */
  default void allReduce(double[] values, ReduceOp op) {
    allReduce(Buffer.wrap(values), op);
  }

  /** Reduces an array in place, as {@link #allReduce(Buffer, ReduceOp)} does. */
  default void allReduce(float[] values, ReduceOp op) {
    allReduce(Buffer.wrap(values), op);
  }

  /** Reduces an array in place, as {@link #allReduce(Buffer, ReduceOp)} does. */
  default void allReduce(long[] values, ReduceOp op) {
    allReduce(Buffer.wrap(values), op);
  }

  /** Reduces an array in place, as {@link #allReduce(Buffer, ReduceOp)} does. */
  default void allReduce(int[] values, ReduceOp op) {
    allReduce(Buffer.wrap(values), op);
  }

  /**
   * Copies the root's {@code buffer} into every other rank's. Ranks must agree on the type, the
   * count and {@code root}.
   */
  void broadcast(Buffer buffer, int root);

  /**
   * Returns every rank's {@code buffer}, in rank order. Ranks must agree on the type; their counts
   * may differ. The caller closes the result.
   */
  Parts allGather(Buffer buffer);

  /**
   * Fills {@code output} with every rank's {@code input}, in rank order. It must have {@link #size}
   * times the elements, and not overlap the input. Ranks must agree on the type and the count, so
   * no sizes are exchanged.
   */
  void allGather(Buffer input, Buffer output);

  /**
   * Returns every rank's rows, in rank order. Ranks must agree on the schema. The result lives
   * until it is closed or the rank ends.
   */
  Shard allGather(Shard shard);

  /**
   * Reduces {@code buffer} across all ranks into the root's. The other ranks' buffers are only
   * read. Ranks must agree on the type, the count, {@code op} and {@code root}.
   */
  void reduce(Buffer buffer, ReduceOp op, int root);

  /**
   * Returns every rank's {@code buffer} on the root, and empty parts on the others. Ranks must
   * agree on the type and {@code root}; their counts may differ. The caller closes the result.
   */
  Parts gather(Buffer buffer, int root);

  /**
   * Cuts the root's {@code buffer} into one part a rank, and returns this rank's. Ranks must agree
   * on {@code root}. Only the root's {@code buffer} and {@code counts} are used: the others may
   * pass null. The caller closes the result.
   */
  Buffer scatter(@Nullable Buffer buffer, long @Nullable [] counts, int root);

  /** Scatters even shares. If the count does not divide, the first ranks get one more. */
  default Buffer scatter(@Nullable Buffer buffer, int root) {
    return scatter(buffer, null, root);
  }

  /**
   * Reduces {@code buffer} across all ranks, cuts the result by {@code counts}, and returns this
   * rank's part. Ranks must agree on the type, {@code counts} and {@code op}. The buffer is only
   * read. The caller closes the result.
   */
  Buffer reduceScatter(Buffer buffer, long @Nullable [] counts, ReduceOp op);

  /** Reduces to even shares. If the count does not divide, the first ranks get one more. */
  default Buffer reduceScatter(Buffer buffer, ReduceOp op) {
    return reduceScatter(buffer, (long[]) null, op);
  }

  /**
   * Reduces {@code input} across all ranks, and fills {@code output} with this rank's share. The
   * input must have {@link #size} times its elements, and not overlap it. Ranks must agree on the
   * type, the count and {@code op}.
   */
  void reduceScatter(Buffer input, Buffer output, ReduceOp op);

  /**
   * Sends the next {@code counts[r]} elements of {@code buffer} to each rank r, and returns what
   * each rank sent here. Ranks must agree on the type only. The caller closes the result.
   */
  Parts allToAll(Buffer buffer, long @Nullable [] counts);

  /** Exchanges even shares. If the count does not divide, the first ranks get one more. */
  default Parts allToAll(Buffer buffer) {
    return allToAll(buffer, (long[]) null);
  }

  /**
   * Sends an equal share of {@code input} to each rank, and fills {@code output} with what each
   * sent here. The two have one count, which {@link #size} divides, and do not overlap. Ranks must
   * agree on the type and the count, so no sizes are exchanged.
   */
  void allToAll(Buffer input, Buffer output);

  /**
   * Sends to a rank, which must {@link #recv} the same type and count. Messages between two ranks
   * match in order. A send may wait for its receive, so ranks that send to each other must use
   * {@link #sendRecv} or {@link #group}.
   */
  void send(Buffer buffer, int peer);

  /** Fills {@code buffer} from a rank's {@link #send}, which must have the same type and count. */
  void recv(Buffer buffer, int peer);

  /** Sends and receives at once, so that a ring of ranks cannot block itself. */
  void sendRecv(Buffer send, int to, Buffer receive, int from);

  /** Returns once every rank has called it. */
  void barrier();

  /**
   * Returns a copy of the root's {@code value}, made with Spark's serializer. Ranks must agree on
   * {@code root}; the others' values are ignored. The serialized value must be under 2 GiB.
   */
  <T extends @Nullable Object> T broadcastObject(@Nullable T value, int root);

  /** Returns a copy of every rank's {@code value}, in rank order. Each must be under 2 GiB. */
  <T extends @Nullable Object> List<T> allGatherObject(T value);

  /**
   * Runs the calls that {@code calls} makes as one, and waits for them. Inside, each call returns
   * at once, and its buffers must be left alone until the group has ended. No two may share a
   * buffer that either of them writes.
   *
   * <p>A group takes the calls on this communicator that return no value, and refuses the others.
   * Ranks must agree on which collective calls share a group.
   */
  void group(Runnable calls);

  /**
   * Returns a communicator for the ranks that passed the same {@code color}, ordered by {@code key}
   * and then by rank, or null if {@code color} is negative. All ranks must call it.
   *
   * <p>The result lives until the rank ends. It shares this communicator's stream, thread and
   * failures, and {@link #withRecovery} on the root rebuilds it too.
   */
  @Nullable Communicator split(int color, int key);

  /**
   * Returns the same calls in a form that does not wait. They run in the order in which they were
   * made, blocking calls included, and match other ranks' blocking calls.
   */
  AsyncCommunicator async();

  /**
   * Runs {@code step}, and runs it again on a rebuilt communicator if the transport fails or stalls
   * on any rank. It returns only once the step has succeeded on all ranks. Buffers and the shard
   * stay where they are.
   *
   * <p>All ranks must call this at the same point, on the root communicator, and not from within a
   * step. Because a step may run again, it must write only to buffers that it made, and return the
   * new state. Buffers that a failed run allocated are freed.
   *
   * <p>An unchecked exception from the step is thrown as it is, and a checked one as the cause of a
   * {@link CollectiveException}. Either fails the job.
   *
   * @throws CollectiveException if a rank is lost, the ranks disagree, or {@code
   *     spark.collectives.maxRecoveries} runs in a row have failed
   */
  <T> T withRecovery(Callable<T> step);

  /**
   * Saves this rank's {@code state}, for {@link #restore} to give back when the function is started
   * again. All ranks call it at the same point, on the root communicator and outside any step.
   *
   * <p>It returns once all ranks' calls so far have been checked, and each value has a copy
   * elsewhere. A checkpoint is whole on all ranks or does not exist.
   *
   * @param state what Spark's serializer takes, of up to 16 GiB, or null. Anything else fails the
   *     job.
   */
  void checkpoint(@Nullable Object state);

  /**
   * Returns a copy of this rank's value in the last whole checkpoint, or nothing if there is none
   * or the value was null. All ranks see the same checkpoint. It is not collective.
   */
  <T> Optional<T> restore();
}
