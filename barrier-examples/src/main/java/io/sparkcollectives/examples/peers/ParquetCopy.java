package io.sparkcollectives.examples.peers;

import java.io.IOException;
import java.util.UUID;
import org.apache.hadoop.fs.Path;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A Dataset in Parquet files, which are deleted when this is closed. */
record ParquetCopy(SparkSession spark, Path path) implements AutoCloseable {
  static ParquetCopy of(Dataset<Row> rows, String directory) {
    Path path = new Path(directory, "peers-" + UUID.randomUUID());
    rows.write().parquet(path.toString());
    return new ParquetCopy(rows.sparkSession(), path);
  }

  /** Returns the rows, with a partition for each file. */
  Dataset<Row> read() {
    spark.conf().set("spark.sql.files.maxPartitionBytes", "1t");
    spark.conf().set("spark.sql.files.openCostInBytes", "1t");
    return spark.read().parquet(path.toString());
  }

  @Override
  public void close() throws IOException {
    path.getFileSystem(spark.sparkContext().hadoopConfiguration()).delete(path, true);
  }
}
