package io.sparkcollectives.internal.torch;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.internal.comm.RankContext;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * What a launcher needs to know of its rank, in order to set torchrun's variables.
 *
 * @param gpus Spark's names for the task's GPUs
 * @param defaults the variables for which the process's environment has the last word
 * @param rowCounts of each input, by rank
 */
record Placement(
    int rank,
    int size,
    int attempt,
    String storeHost,
    int storePort,
    List<String> gpus,
    Map<String, String> defaults,
    List<long[]> rowCounts) {
  private static final ObjectMapper JSON = new ObjectMapper();

  /**
   * Has all ranks agree on the port of torch's store, and on their row counts.
   *
   * @param reservation on rank 0 it is bound to the port, which keeps that from other programs
   *     until the store listens there
   */
  static Placement agree(
      RankContext rank,
      List<? extends Shard> shards,
      Socket reservation,
      List<String> gpus,
      Map<String, String> defaults)
      throws IOException {
    Communicator comm = rank.communicator();
    int size = comm.size();
    long[] own = new long[shards.size() * size + 1];
    for (int input = 0; input < shards.size(); input++) {
      own[input * size + comm.rank()] = shards.get(input).rowCount();
    }
    if (comm.rank() == 0) {
      reservation.setReuseAddress(true);
      reservation.bind(new InetSocketAddress(0));
      own[own.length - 1] = reservation.getLocalPort();
    }
    long[] all = rank.agreeOnMax(own);
    return new Placement(
        comm.rank(),
        size,
        comm.attempt(),
        rank.hostOf(0),
        (int) all[all.length - 1],
        gpus,
        defaults,
        IntStream.range(0, shards.size())
            .mapToObj(input -> Arrays.copyOfRange(all, input * size, (input + 1) * size))
            .toList());
  }

  byte[] toJson() throws IOException {
    return JSON.writeValueAsBytes(this);
  }
}
