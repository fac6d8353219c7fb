package io.sparkcollectives.internal.doctor;

import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Backend;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.internal.doctor.MeasuredLink.End;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/** Measures links, by sending a buffer there and back. */
final class LinkBenchmark {
  /** The fastest trip counts. The first also makes the connection. */
  private static final int TRIPS = 5;

  private static final StructType ROW =
      StructType.fromDDL("sender string, receiver string, bytesPerSecond double");

  private LinkBenchmark() {}

  /** Between GPUs, a smaller buffer would measure little but the launch of a kernel. */
  static int bytes(Backend backend) {
    return backend == Backend.NCCL ? 32 << 20 : 4 << 20;
  }

  static List<MeasuredLink> run(RankedDataset ranks, ClusterFacts cluster) {
    Map<String, String> machines = new HashMap<>();
    cluster.executors().forEach(each -> machines.put(each.id(), each.machine().id()));
    return ranks
        .mapRanks(ROW, (comm, shard) -> onRank(comm, machines).iterator())
        .collectAsList()
        .stream()
        .map(
            row ->
                new MeasuredLink(
                    end(row.getString(0), machines),
                    end(row.getString(1), machines),
                    row.getDouble(2)))
        .toList();
  }

  /** An executor that came after the probe is taken for a machine of its own. */
  private static End end(String name, Map<String, String> machines) {
    String executor = name.replaceFirst(":.*", "");
    return new End(name, executor, machines.getOrDefault(executor, executor));
  }

  private static List<Row> onRank(Communicator comm, Map<String, String> machines) {
    String own = SparkEnv.get().executorId();
    Map<Integer, String> names =
        nameEnds(comm.allGatherObject(own), comm.allGatherObject(comm.device()));
    List<Integer> ranks = List.copyOf(names.keySet());
    List<String> places = names.values().stream().map(n -> end(n, machines).machine()).toList();
    List<Row> measured = new ArrayList<>();
    int bytes = names.containsKey(comm.rank()) ? bytes(comm.backend()) : 1;
    try (Buffer buffer = comm.allocate(ElementType.INT8, bytes)) {
      for (List<LinkSchedule.Pair> round : LinkSchedule.rounds(places)) {
        comm.barrier();
        for (LinkSchedule.Pair pair : round) {
          int from = ranks.get(pair.from());
          int to = ranks.get(pair.to());
          if (comm.rank() == from) {
            double speed = time(comm, buffer, to);
            measured.add(RowFactory.create(names.get(from), names.get(to), speed));
          } else if (comm.rank() == to) {
            echo(comm, buffer, from);
          }
        }
      }
    }
    return measured;
  }

  /**
   * Returns the ranks that are ends of links, with their names. Each GPU is one. On the CPU, an
   * executor's ranks are all alike, so one stands for them, or two if there is no other executor.
   *
   * @param executors by rank
   * @param devices by rank; negative on the CPU
   */
  static Map<Integer, String> nameEnds(List<String> executors, List<Integer> devices) {
    Map<String, List<Integer>> ranksOf = new HashMap<>();
    boolean gpus = devices.get(0) >= 0;
    for (int rank = 0; rank < executors.size(); rank++) {
      List<Integer> ranks =
          ranksOf.computeIfAbsent(executors.get(rank), unused -> new ArrayList<>());
      if (!gpus || ranks.stream().map(devices::get).noneMatch(devices.get(rank)::equals)) {
        ranks.add(rank);
      }
    }
    int most = gpus ? executors.size() : (ranksOf.size() == 1 ? 2 : 1);
    Map<Integer, String> names = new TreeMap<>();
    ranksOf.forEach(
        (executor, ranks) -> {
          int ends = Math.min(most, ranks.size());
          for (int i = 0; i < ends; i++) {
            int rank = ranks.get(i);
            names.put(rank, ends == 1 ? executor : executor + ":" + (gpus ? devices.get(rank) : i));
          }
        });
    return names;
  }

  /** Only a round trip shows when data has arrived: a send may end in a socket's buffer. */
  private static double time(Communicator comm, Buffer buffer, int peer) {
    long fastest = Long.MAX_VALUE;
    for (int trip = 0; trip < TRIPS; trip++) {
      long began = System.nanoTime();
      comm.send(buffer, peer);
      comm.recv(buffer, peer);
      fastest = Math.min(fastest, System.nanoTime() - began);
    }
    return 2e9 * buffer.count() / fastest;
  }

  private static void echo(Communicator comm, Buffer buffer, int peer) {
    for (int trip = 0; trip < TRIPS; trip++) {
      comm.recv(buffer, peer);
      comm.send(buffer, peer);
    }
  }
}
