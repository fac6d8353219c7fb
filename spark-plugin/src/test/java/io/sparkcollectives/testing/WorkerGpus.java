package io.sparkcollectives.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Tells a standalone worker which GPUs it has. They need not exist. */
public final class WorkerGpus {
  private WorkerGpus() {}

  /** Returns the settings with which a worker hands out GPUs of these addresses. */
  public static Map<String, String> settings(List<String> addresses) {
    String resources =
        """
        [{"id": {"componentName": "spark.worker", "resourceName": "gpu"}, "addresses": ["%s"]}]
        """
            .formatted(String.join("\", \"", addresses));
    try {
      Path file = Files.writeString(Files.createTempFile("gpus", ".json"), resources);
      file.toFile().deleteOnExit();
      return Map.of(
          "spark.worker.resource.gpu.amount", String.valueOf(addresses.size()),
          "spark.worker.resourcesFile", file.toString());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
