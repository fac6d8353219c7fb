package io.sparkcollectives.examples.peers;

import io.netty.buffer.ByteBufOutputStream;
import io.netty.buffer.Unpooled;
import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.examples.cli.Options;
import io.sparkcollectives.examples.peers.Harness.Contender;
import java.io.OutputStream;
import java.util.List;
import java.util.Random;
import org.apache.spark.SparkEnv;
import org.apache.spark.serializer.SerializationStream;
import org.apache.spark.sql.SparkSession;
import scala.reflect.ClassTag;

/** How long a checkpoint holds the ranks up, beside serializing its value and sending that once. */
final class CheckpointBenchmark implements Benchmark {
  private static final String PEER = "serializing and sending";

  private final int megabytes;

  CheckpointBenchmark(Options options) {
    megabytes = options.integer("--megabytes-per-rank", 1).orElse(1024);
  }

  @Override
  public void run(SparkSession spark, int ranks, Harness harness) {
    int count = Math.multiplyExact(megabytes, (1 << 20) / Double.BYTES);
    double[][] times =
        Collectives.on(spark.range(0, ranks, 1, ranks))
            .ranks(ranks)
            .run((comm, shard) -> measure(comm, count, harness))
            .get(0);
    new TimingTable("a checkpoint, ranks: " + ranks)
        .add(
            megabytes + " MiB a rank",
            List.of(timing(Timing.OURS, times[0]), timing(PEER, times[1])));
  }

  private static Timing timing(String name, double[] quartiles) {
    return new Timing(name, quartiles[0], quartiles[1], quartiles[2]);
  }

  /** Returns arrays, since Kryo takes no records. */
  private static double[][] measure(Communicator comm, int count, Harness harness) {
    double[] state = new Random(comm.rank()).doubles(count).toArray();
    // The peer never allocates. A serializer adds under one byte in a hundred.
    byte[] sent = new byte[Math.toIntExact(count * 808L / 100 + 1024)];
    Buffer received = Buffer.wrap(new byte[sent.length]);
    List<Contender> contenders =
        List.of(
            Contender.timing(Timing.OURS, () -> comm.checkpoint(state)),
            Contender.timing(
                PEER,
                () -> {
                  serialize(state, sent);
                  int next = (comm.rank() + 1) % comm.size();
                  int last = (comm.rank() + comm.size() - 1) % comm.size();
                  comm.sendRecv(Buffer.wrap(sent), next, received, last);
                  comm.barrier();
                }));
    List<Timing> unused = new Harness(1, 0).run(contenders);
    List<Timing> timings = harness.run(contenders);
    Benchmark.check("restore", comm.<double[]>restore().orElseThrow()[count - 1], state[count - 1]);
    return timings.stream()
        .map(each -> new double[] {each.low(), each.median(), each.high()})
        .toArray(double[][]::new);
  }

  private static void serialize(double[] state, byte[] target) {
    OutputStream out = new ByteBufOutputStream(Unpooled.wrappedBuffer(target).clear());
    try (SerializationStream objects =
        SparkEnv.get().serializer().newInstance().serializeStream(out)) {
      objects.writeObject(state, ClassTag.Any());
    }
  }
}
