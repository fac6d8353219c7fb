package io.sparkcollectives.internal.doctor;

import static io.sparkcollectives.internal.conf.SparkSettings.EXECUTOR_ENV;
import static io.sparkcollectives.internal.conf.SparkSettings.EXECUTOR_GPUS;
import static io.sparkcollectives.internal.conf.SparkSettings.TASK_GPUS;

import io.sparkcollectives.internal.conf.Settings;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/**
 * Judges the settings before Spark starts. The plugin stops at the first bad one, so each is shown
 * to it alone.
 *
 * @param setAside the keys to remove, so that the rest of the cluster can be checked
 * @param canStart false if removing them is not enough
 */
record SettingsCheck(List<Finding> findings, Set<String> setAside, boolean canStart) {
  private static final String NCCL_ENV = EXECUTOR_ENV + "NCCL_";

  static SettingsCheck of(Map<String, String> conf, Map<String, String> environment) {
    List<Finding> amounts = checkGpuAmounts(conf);
    Map<String, String> refused = new TreeMap<>();
    Map<String, String> sound = new HashMap<>();
    conf.forEach(
        (key, value) -> {
          if (!key.startsWith(NCCL_ENV) && !(key.equals(EXECUTOR_GPUS) && !amounts.isEmpty())) {
            refusal(() -> Settings.read(Map.of(key, value), Map.of()))
                .ifPresentOrElse(why -> refused.put(key, why), () -> sound.put(key, value));
          }
        });
    refusal(() -> Settings.checkSchedulable(conf))
        .ifPresent(why -> refused.put(Settings.SCHEDULING.key(), why));
    conf.forEach(
        (key, value) -> {
          if (key.startsWith(NCCL_ENV)) {
            checkVariable(sound, key.substring(EXECUTOR_ENV.length()), value)
                .ifPresent(why -> refused.put(key, why));
          }
        });

    List<Finding> blocking = new ArrayList<>(amounts);
    new TreeMap<>(environment)
        .forEach(
            (name, value) -> {
              String override = EXECUTOR_ENV + name;
              if (!conf.containsKey(override) || refused.containsKey(override)) {
                String fix = "Change " + name + " in the driver's shell or in conf/spark-env.sh.";
                checkVariable(sound, name, value)
                    .ifPresent(why -> blocking.add(Finding.error(why, fix)));
              }
            });

    List<Finding> findings = new ArrayList<>(blocking);
    refused.forEach(
        (key, why) ->
            findings.add(
                Finding.error(
                    why,
                    "Change or remove %s, in --conf or spark-defaults.conf.%s"
                        .formatted(
                            key, blocking.isEmpty() ? " The other checks left it out." : ""))));
    return new SettingsCheck(findings, refused.keySet(), blocking.isEmpty());
  }

  /** Spark's own complaint about these names neither the setting nor the rule. */
  private static List<Finding> checkGpuAmounts(Map<String, String> conf) {
    List<Finding> findings = new ArrayList<>();
    if (!conf.getOrDefault(EXECUTOR_GPUS, "0").matches("[0-9]{1,9}")) {
      findings.add(
          Finding.error(
              "%s is \"%s\", but an executor gets whole GPUs."
                  .formatted(EXECUTOR_GPUS, conf.get(EXECUTOR_GPUS)),
              "Set it to 1."));
    }
    if (refusal(() -> Double.parseDouble(conf.getOrDefault(TASK_GPUS, "0"))).isPresent()) {
      findings.add(
          Finding.error(
              "%s is \"%s\", which is not a number.".formatted(TASK_GPUS, conf.get(TASK_GPUS)),
              "Set it to 1."));
    }
    return findings;
  }

  /** Which variables are refused depends on the backend, and so on the other settings. */
  private static Optional<String> checkVariable(
      Map<String, String> conf, String name, String value) {
    return refusal(() -> Settings.read(conf, Map.of(name, value)));
  }

  private static Optional<String> refusal(Runnable check) {
    try {
      check.run();
      return Optional.empty();
    } catch (IllegalArgumentException | IllegalStateException e) {
      return Optional.of(String.valueOf(e.getMessage()));
    }
  }
}
