package io.sparkcollectives.internal.doctor;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.api.Backend;
import io.sparkcollectives.internal.doctor.Finding.Severity;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/** Judges whether the executors have the same software. The odd ones out get the blame. */
final class VersionCheck {
  private record Software(String name, Function<ExecutorFacts, String> version, Severity ifMixed) {}

  /** The ranks of a group exchange NCCL's and cuDF's own formats. */
  private static final List<Software> SOFTWARE =
      List.of(
          new Software("NCCL", executor -> executor.probe().versions().nccl(), Severity.ERROR),
          new Software("cuDF", executor -> executor.probe().versions().cudf(), Severity.ERROR),
          new Software("CUDA", executor -> executor.probe().versions().cuda(), Severity.WARNING),
          new Software(
              "NVIDIA's driver", executor -> executor.machine().gpuDriver(), Severity.WARNING));

  private static final Finding NO_CUDF =
      Finding.warning(
          "cuDF is missing, so rows are reduced on the host, and Cudf cannot be used."
              + " The collectives still run on NCCL.",
          "Add the jar of ai.rapids:cudf, with the classifier cuda13 or cuda12, to --jars.");

  private VersionCheck() {}

  static List<Finding> of(ClusterFacts cluster) {
    if (cluster.backend() == Backend.CPU) {
      return List.of();
    }
    List<Finding> findings = new ArrayList<>();
    SOFTWARE.forEach(software -> compare(cluster, software).ifPresent(findings::add));
    cluster.executors().stream()
        .filter(executor -> executor.probe().versions().cudf().isEmpty())
        .forEach(executor -> findings.add(NO_CUDF.on(executor)));
    return findings;
  }

  private static Optional<Finding> compare(ClusterFacts cluster, Software software) {
    Map<String, List<ExecutorFacts>> holders = cluster.by(software.version());
    holders.remove("");
    if (holders.size() < 2) {
      return Optional.empty();
    }
    List<String> versions = List.copyOf(holders.keySet());
    String usual = versions.get(0);
    List<String> others = ClusterFacts.ids(requireNonNull(holders.remove(usual)));
    return Optional.of(
        new Finding(
            software.ifMixed(),
            ClusterFacts.ids(holders.values().stream().flatMap(List::stream).toList()),
            "%s is %s here, but %s on %s."
                .formatted(
                    software.name(),
                    ReportText.some(versions.subList(1, versions.size())),
                    usual,
                    ReportText.executors(others)),
            "Give all executors the same version of " + software.name() + "."));
  }
}
