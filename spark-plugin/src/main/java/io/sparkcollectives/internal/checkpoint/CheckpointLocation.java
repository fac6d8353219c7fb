package io.sparkcollectives.internal.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.Serializable;
import org.apache.hadoop.fs.ChecksumFileSystem;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.StreamCapabilities;
import org.apache.spark.SparkContext;
import org.apache.spark.util.SerializableConfiguration;

/** A checkpoint directory, with the Hadoop settings that reach it. */
public record CheckpointLocation(String path, SerializableConfiguration hadoop)
    implements Serializable {
  public static CheckpointLocation of(String path, SparkContext context) {
    return new CheckpointLocation(
        path, new SerializableConfiguration(context.hadoopConfiguration()));
  }

  /** Returns a path in the form that means the same on all hosts. */
  public static String qualified(String path, SparkContext context) {
    if (path.isBlank()) {
      throw new IllegalArgumentException("checkpointDir needs a path, but got an empty one.");
    }
    try {
      Path given = new Path(path);
      return given.getFileSystem(context.hadoopConfiguration()).makeQualified(given).toString();
    } catch (IOException e) {
      throw new IllegalArgumentException(
          "checkpointDir cannot reach %s: %s".formatted(path, e.getMessage()), e);
    }
  }

  Path root() {
    return new Path(path);
  }

  Path file(String folder, int rank) {
    return new Path(new Path(root(), folder), "rank-" + rank);
  }

  /** The format has checksums of its own, so Hadoop's files of them are left out. */
  FileSystem files() throws IOException {
    FileSystem files = root().getFileSystem(hadoop.value());
    return files instanceof ChecksumFileSystem checked ? checked.getRawFileSystem() : files;
  }

  String readText(Path file) throws IOException {
    try (InputStream in = files().open(file)) {
      return new String(in.readAllBytes(), UTF_8);
    }
  }

  /** Closes a file once it would outlive its host. */
  static void closeDurably(FSDataOutputStream file) throws IOException {
    try (file) {
      if (file.hasCapability(StreamCapabilities.HSYNC)) {
        file.hsync();
      }
    }
  }
}
