import io.sparkcollectives.api.TransportException;
import io.sparkcollectives.internal.comm.LocalGroupRunner;
import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.internal.memory.HostDevice;
import io.sparkcollectives.internal.memory.SharedRegion;
import io.sparkcollectives.internal.python.LocalGroupServer;
import io.sparkcollectives.internal.rpc.SparkObjectCodec;
import io.sparkcollectives.internal.transport.Transport;
import io.sparkcollectives.internal.transport.cpu.CpuTransport;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;

/** Two ranks for Python, of which rank 1's first few transports fail at their seventh transfer. */
public final class FaultyGroup {
  public static void main(String[] arguments) {
    AtomicInteger faults = new AtomicInteger(Integer.parseInt(arguments[0]));
    Transport.Factory transports =
        (rank, size) -> {
          Transport real =
              new CpuTransport(
                  InetAddress.getLoopbackAddress(), rank, size, true, new SharedRegion());
          return rank == 1 && faults.getAndDecrement() > 0 ? failing(real) : real;
        };
    LocalGroupRunner group =
        new LocalGroupRunner(
            2,
            Settings.read(Map.of(), Map.of()).failureConfig(),
            transports,
            rank -> new HostDevice(),
            SparkObjectCodec.java(FaultyGroup.class.getClassLoader()));
    LocalGroupServer.serve(group::run);
  }

  private static Transport failing(Transport real) {
    AtomicInteger transfers = new AtomicInteger();
    return (Transport)
        Proxy.newProxyInstance(
            Transport.class.getClassLoader(),
            new Class<?>[] {Transport.class},
            (proxy, method, arguments) -> {
              if (method.getName().equals("start") && transfers.incrementAndGet() >= 7) {
                throw new TransportException("The cable is cut.");
              }
              try {
                return method.invoke(real, arguments);
              } catch (InvocationTargetException e) {
                throw e.getCause();
              }
            });
  }
}
