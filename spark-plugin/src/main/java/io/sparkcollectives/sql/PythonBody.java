package io.sparkcollectives.sql;

import io.sparkcollectives.bridge.PythonRank;
import io.sparkcollectives.rank.RankContext;
import io.sparkcollectives.rank.RankShard;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.api.python.PythonFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** Runs a Python function on each rank. Python makes one for {@link Operators#mapShards}. */
public final class PythonBody implements ShardBody {
  private static final long serialVersionUID = 1L;

  private final PythonFunction function;
  private final StructType schema;
  private final String timeZone;

  public PythonBody(PythonFunction function, StructType schema, String timeZone) {
    PythonRank.checkOutput(schema, timeZone);
    this.function = function;
    this.schema = schema;
    this.timeZone = timeZone;
  }

  @Override
  public Iterator<InternalRow> run(RankContext rank, List<RankShard> shards) throws IOException {
    return PythonRank.start(rank, shards, function, schema, timeZone);
  }
}
