package io.sparkcollectives.internal.storage;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Where one task's rows go when the heap has no room. Closing it frees all of those rows. */
public abstract class SpillFiles implements AutoCloseable {

  private final Set<SpillableBatches> open = ConcurrentHashMap.newKeySet();

  /** Returns a file that nobody else uses. */
  protected abstract File newFile() throws IOException;

  protected abstract OutputStream encrypting(OutputStream file);

  protected abstract InputStream decrypting(InputStream file);

  /** Returns whether so many more bytes may be kept on the heap. It never waits. */
  public abstract boolean reserveHeap(long bytes);

  public abstract void releaseHeap(long bytes);

  void opened(SpillableBatches batches) {
    open.add(batches);
  }

  void closed(SpillableBatches batches) {
    open.remove(batches);
  }

  @Override
  public void close() {
    open.forEach(SpillableBatches::close);
  }
}
