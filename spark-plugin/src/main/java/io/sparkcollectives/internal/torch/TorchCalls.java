package io.sparkcollectives.internal.torch;

import io.sparkcollectives.internal.protocol.CallSignature;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/** What ranks must agree on in a call of torch's. Its record has no reduction and no root. */
final class TorchCalls {
  /** In any other call, ranks may pass different amounts. */
  private static final Set<String> WITH_EQUAL_SIZES =
      Set.of(
          "all_reduce",
          "allreduce_coalesced",
          "broadcast",
          "reduce",
          "all_gather",
          "_all_gather_base",
          "all_gather_into_tensor_coalesced",
          "reduce_scatter",
          "_reduce_scatter_base",
          "reduce_scatter_tensor_coalesced");

  private static final Map<String, String> PYTHON_NAMES =
      Map.of(
          "all_reduce_barrier", "barrier",
          "_all_gather_base", "all_gather_into_tensor",
          "_reduce_scatter_base", "reduce_scatter_tensor");

  private record Dtype(String name, int bytes) {}

  private static final Map<String, Dtype> DTYPES =
      Map.of(
          "Byte", new Dtype("uint8", 1),
          "Char", new Dtype("int8", 1),
          "Short", new Dtype("int16", 2),
          "Int", new Dtype("int32", 4),
          "Long", new Dtype("int64", 8),
          "Half", new Dtype("float16", 2),
          "BFloat16", new Dtype("bfloat16", 2),
          "Float", new Dtype("float32", 4),
          "Double", new Dtype("float64", 8));

  private TorchCalls() {}

  static CallSignature signatureOf(AgentReport.Entry entry) {
    String name = entry.name().substring(entry.name().indexOf(':') + 1);
    CallSignature call = CallSignature.named(PYTHON_NAMES.getOrDefault(name, name));
    return WITH_EQUAL_SIZES.contains(name) && !entry.inputTypes().isEmpty()
        ? call.with(elementsOf(entry) + " " + dtypeOf(entry).name())
        : call;
  }

  static long bytesOf(AgentReport.Entry entry) {
    return entry.inputTypes().isEmpty() ? 0 : elementsOf(entry) * dtypeOf(entry).bytes();
  }

  private static long elementsOf(AgentReport.Entry entry) {
    long elements = 0;
    // The parts of an all_gather may differ in size, but every rank gets them all.
    boolean gathers = entry.name().endsWith(":all_gather");
    for (List<Long> shape : gathers ? entry.outputShapes() : entry.inputShapes()) {
      elements += shape.stream().reduce(1L, (product, length) -> product * length);
    }
    return elements;
  }

  private static Dtype dtypeOf(AgentReport.Entry entry) {
    String name = entry.inputTypes().get(0);
    return DTYPES.getOrDefault(name, new Dtype(name.toLowerCase(Locale.ROOT), 1));
  }
}
