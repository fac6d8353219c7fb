package io.sparkcollectives.testing;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.ml.Fit;
import io.sparkcollectives.internal.transport.Operation;
import io.sparkcollectives.internal.transport.Transport;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;

/** Brings a fault on one rank of an estimator's fit, at a given transfer of its first attempt. */
public final class FitFaults {
  public record Faulted<T>(T value, int attempt, int recoveries, boolean restored)
      implements Serializable {}

  /** What the rank does before each transfer, which it counts from 1. */
  public interface TransferHook extends Serializable {
    void before(int transfer);
  }

  private FitFaults() {}

  public static <T> Faulted<T> run(Fit fit, Fit.Trainer<T> trainer, int rank, TransferHook hook) {
    return fit.run(
        matrix -> {
          Communicator comm = matrix.blas().comm();
          if (comm.rank() == rank && comm.attempt() == 0) {
            FaultInjection.wrap(comm, real -> hooked(real, hook));
          }
          boolean restored = comm.restore().isPresent();
          return new Faulted<>(trainer.train(matrix), comm.attempt(), comm.recoveries(), restored);
        });
  }

  private static Transport hooked(Transport real, TransferHook hook) {
    return new ForwardingTransport(real) {
      private int transfers;

      @Override
      public void start(List<Operation> transfer) {
        hook.before(++transfers);
        super.start(transfer);
      }
    };
  }

  public static TransferHook failing(int at) {
    return transfer -> {
      if (transfer == at) {
        throw new TransportException("an injected link error");
      }
    };
  }

  public static TransferHook killing(int at) {
    return transfer -> {
      if (transfer == at) {
        FaultInjection.killThisExecutor();
      }
    };
  }

  /** Checkpoints are taken by the clock, so a pause half as far in brings one about. */
  public static TransferHook killingAfterACheckpoint(int at) {
    return transfer -> {
      if (transfer == at / 2) {
        FaultInjection.sleep(Duration.ofMillis(1200));
      }
      killing(at).before(transfer);
    };
  }
}
