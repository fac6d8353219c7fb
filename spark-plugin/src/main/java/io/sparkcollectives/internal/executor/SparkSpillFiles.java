package io.sparkcollectives.internal.executor;

import io.sparkcollectives.internal.storage.SpillFiles;
import java.io.File;
import java.io.InputStream;
import java.io.OutputStream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;

/** Spills to an executor's local directories, encrypted if Spark's own spills are. */
public final class SparkSpillFiles extends SpillFiles {
  private final SparkEnv env = SparkEnv.get();
  private final ShardMemory memory = new ShardMemory(env.memoryManager());

  private SparkSpillFiles() {}

  /**
   * Returns a place for the calling task's rows. What is left in it is freed when the task ends.
   */
  public static SpillFiles get() {
    SpillFiles files = new SparkSpillFiles();
    org.apache.spark.util.TaskCompletionListener cleanUp = task -> files.close();
    TaskContext.get().addTaskCompletionListener(cleanUp);
    return files;
  }

  @Override
  public boolean reserveHeap(long bytes) {
    return memory.reserve(bytes);
  }

  @Override
  public void releaseHeap(long bytes) {
    memory.release(bytes);
  }

  @Override
  protected File newFile() {
    return env.blockManager().diskBlockManager().createTempLocalBlock()._2();
  }

  @Override
  protected OutputStream encrypting(OutputStream file) {
    return env.serializerManager().wrapForEncryption(file);
  }

  @Override
  protected InputStream decrypting(InputStream file) {
    return env.serializerManager().wrapForEncryption(file);
  }
}
