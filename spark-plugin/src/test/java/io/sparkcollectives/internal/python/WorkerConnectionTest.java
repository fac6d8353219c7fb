package io.sparkcollectives.internal.python;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.api.RankLostException;
import io.sparkcollectives.internal.common.DaemonThreads;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class WorkerConnectionTest {
  /** A task closes the connections of its training process while other threads read them. */
  @Test
  void aReadThatAnotherThreadClosesAtAnyMomentIsALoss(@TempDir Path directory) throws Exception {
    try (ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
      server.bind(UnixDomainSocketAddress.of(directory.resolve("rank")));
      for (int micros = 0; micros < 1000; micros += 2) {
        try (SocketChannel worker = SocketChannel.open(server.getLocalAddress())) {
          worker.configureBlocking(false);
          WorkerConnection connection = new WorkerConnection(worker);
          FutureTask<WorkerMessage> read = new FutureTask<>(connection::read);
          SocketChannel silent = server.accept();
          DaemonThreads.start("reader", read);
          LockSupport.parkNanos(TimeUnit.MICROSECONDS.toNanos(micros));

          connection.close();

          try (silent) {
            assertThatThrownBy(() -> read.get(60, TimeUnit.SECONDS))
                .cause()
                .isInstanceOf(RankLostException.class)
                .hasMessageContaining("Python worker was lost");
          }
        }
      }
    }
  }
}
