package io.sparkcollectives.internal.python;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.comm.Checkpointer;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Optional;

/** Passes a worker's pickled checkpoints on, a piece at a time. */
final class CheckpointRequests {
  /** It is part of the stored format. */
  private static final String ENCODING = "Python's pickle";

  private static final int READ_BYTES = 1 << 20;

  private final Checkpointer checkpointer;
  private OutputStream writing = OutputStream.nullOutputStream();
  private InputStream reading = InputStream.nullInputStream();

  CheckpointRequests(Checkpointer checkpointer) {
    this.checkpointer = checkpointer;
  }

  WorkerMessage begin(Communicator comm) {
    writing = checkpointer.begin(comm, ENCODING);
    return WorkerMessage.ok();
  }

  WorkerMessage write(WorkerMessage request) {
    try {
      writing.write(request.data());
      return WorkerMessage.ok();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  WorkerMessage commit() {
    checkpointer.commit();
    return WorkerMessage.ok();
  }

  /** Answers whether there is a checkpoint. */
  WorkerMessage open(Communicator comm) {
    Optional<InputStream> found = checkpointer.open(comm, ENCODING);
    reading = found.orElseGet(InputStream::nullInputStream);
    return WorkerMessage.ok(found.isPresent() ? 1 : 0);
  }

  /** Answers with no bytes at the end. */
  WorkerMessage read() {
    try {
      return WorkerMessage.ok(reading.readNBytes(READ_BYTES));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
