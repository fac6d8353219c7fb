package io.sparkcollectives.internal.rpc;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.testing.TestCluster;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("slow")
class DriverServiceTest {
  /** Holds its connection, as an error of a file system's client may. */
  private static final class StoreException extends IOException {
    private static final long serialVersionUID = 1L;

    @SuppressWarnings({"serial", "unused"})
    private final Object connection = new Object();

    StoreException(String message) {
      super(message);
    }
  }

  @Test
  void anErrorThatCannotBeSerializedArrivesAsText() {
    DriverService.serve(TestCluster.shared().sparkContext().env().rpcEnv(), "Store", "no access");
    CompletableFuture<?> reply =
        new DriverService<String>("Store")
            .call(message -> CompletableFuture.failedFuture(new StoreException(message)));
    assertThatThrownBy(() -> reply.get(20, TimeUnit.SECONDS))
        .isInstanceOf(ExecutionException.class)
        .hasMessageContaining("StoreException: no access");
  }
}
