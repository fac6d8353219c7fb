package io.sparkcollectives.manual;

import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.Shard;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;

/** The variables and methods that the manual's Java fragments may use without declaring them. */
public abstract class SampleContext {
  protected SparkSession spark;
  protected Dataset<Row> df;
  protected StructType schema;
  protected RankedDataset ranks;
  protected Communicator comm;
  protected Shard shard;
  protected Buffer gradient;
  protected Buffer loss;
  protected Buffer fromLeft;
  protected Buffer toRight;
  protected int left;
  protected int right;
  protected int rounds;
  protected double[] weights;

  protected abstract double[] localGradient(Shard rows);

  protected abstract double[] localGradient(Shard rows, double[] at);

  protected abstract double[] addGradient(double[] sum, Row row, double[] at);

  protected abstract double[] add(double[] sum, double[] more);

  protected abstract double[] updated(double[] old, double[] step);

  protected abstract void prepareNextBatch();
}
