package io.sparkcollectives.tools;

import io.sparkcollectives.CollectivesPlugin;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** Starts Spark for a tool, which users submit with no setting of ours. */
final class Sessions {
  private static final String PLUGINS = "spark.plugins";

  private Sessions() {}

  /** Returns a session with these settings, and with the plugin added to the user's own. */
  static SparkSession open(String name, SparkConf conf) {
    String plugin = CollectivesPlugin.class.getName();
    String others = conf.get(PLUGINS, "");
    if (Stream.of(others.split(",", -1)).map(String::strip).noneMatch(plugin::equals)) {
      conf.set(PLUGINS, others.isBlank() ? plugin : others + "," + plugin);
    }
    return SparkSession.builder().config(conf).appName(name).getOrCreate();
  }
}
