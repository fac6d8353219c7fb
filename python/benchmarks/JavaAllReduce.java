import io.sparkcollectives.Collectives;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.ReduceOp;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.StructType;

/** Java's side of all_reduce.py. */
public final class JavaAllReduce {
  /** Returns each rank's median time for a call, in seconds, after as many calls to warm up. */
  public static Dataset<Row> time(Dataset<?> input, int ranks, boolean host, int count, int calls) {
    return Collectives.on(input)
        .ranks(ranks)
        .mapRanks(
            StructType.fromDDL("seconds double"),
            (comm, shard) -> {
              Buffer buffer =
                  host ? Buffer.wrap(new float[count]) : comm.allocate(ElementType.FLOAT32, count);
              long[] nanos = new long[2 * calls];
              for (int i = 0; i < nanos.length; i++) {
                long began = System.nanoTime();
                comm.allReduce(buffer, ReduceOp.SUM);
                nanos[i] = System.nanoTime() - began;
              }
              Arrays.sort(nanos, calls, 2 * calls);
              return List.of(RowFactory.create(nanos[calls + calls / 2] / 1e9)).iterator();
            });
  }
}
