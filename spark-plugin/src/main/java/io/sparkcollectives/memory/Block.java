package io.sparkcollectives.memory;

/**
 * One allocation. It returns to its pool once its owner has closed it and every copy and pending
 * call has let go of it.
 */
final class Block {
  private final Pool pool;
  private final long capacity;
  private final long address;
  private int borrowers;
  private int pendingCalls;
  private boolean closed;

  Block(Pool pool, long bytes) {
    this.pool = pool;
    this.capacity = Pool.capacityFor(bytes);
    this.address = pool.take(capacity);
  }

  long address() {
    return address;
  }

  synchronized void checkOpen() {
    if (closed) {
      throw new IllegalStateException(
          "This buffer is closed. Buffers are also freed when their rank ends, and when the run of"
              + " withRecovery that allocated them fails.");
    }
  }

  synchronized void borrow(boolean forCall) {
    checkOpen();
    borrowers++;
    pendingCalls += forCall ? 1 : 0;
  }

  synchronized void giveBack(boolean fromCall) {
    borrowers--;
    pendingCalls -= fromCall ? 1 : 0;
    recycleIfUnused();
  }

  synchronized boolean hasPendingCalls() {
    return pendingCalls > 0;
  }

  synchronized void close() {
    if (!closed) {
      closed = true;
      recycleIfUnused();
    }
  }

  private void recycleIfUnused() {
    if (closed && borrowers == 0) {
      pool.give(address, capacity);
    }
  }
}
