package io.sparkcollectives.plugin;

import java.util.OptionalInt;
import org.apache.spark.SparkContext;

/**
 * The slots for ranks once the wait for executors is over.
 *
 * @param asked what the settings ask for, if they give a number
 */
public record Turnout(int slots, OptionalInt asked) {
  /** Waits for all executors, for at most {@link Settings#resourceWait}. */
  public static Turnout await(SparkContext context) {
    Slots slots = DriverRuntime.of(context).slots();
    OptionalInt asked = slots.awaitAll();
    return new Turnout(slots.now(), asked);
  }
}
