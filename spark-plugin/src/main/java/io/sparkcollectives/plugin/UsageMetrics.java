package io.sparkcollectives.plugin;

import com.codahale.metrics.Counter;
import com.codahale.metrics.MetricRegistry;
import io.sparkcollectives.group.Usage;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/** Publishes a process's {@link Usage} in Spark's metrics system. It is summed only when read. */
final class UsageMetrics {
  private UsageMetrics() {}

  static void register(MetricRegistry registry, Supplier<Usage> usage) {
    registry.register("operations", counter(() -> usage.get().operations()));
    registry.register("bytes", counter(() -> usage.get().bytes()));
    registry.register(
        "waitTime", counter(() -> TimeUnit.NANOSECONDS.toMillis(usage.get().waitNanos())));
    registry.register("recoveries", counter(() -> usage.get().recoveries()));
  }

  private static Counter counter(LongSupplier count) {
    return new Counter() {
      @Override
      public long getCount() {
        return count.getAsLong();
      }
    };
  }
}
