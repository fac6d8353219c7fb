package io.sparkcollectives.examples.cuda;

import static org.bytedeco.cuda.global.cudart.cuLaunchKernel;
import static org.bytedeco.cuda.global.cudart.cuModuleGetFunction;
import static org.bytedeco.cuda.global.cudart.cuModuleLoadData;
import static org.bytedeco.cuda.global.cudart.cuModuleUnload;
import static org.bytedeco.cuda.global.cudart.cudaDevAttrComputeCapabilityMajor;
import static org.bytedeco.cuda.global.cudart.cudaDevAttrComputeCapabilityMinor;
import static org.bytedeco.cuda.global.cudart.cudaDeviceGetAttribute;
import static org.bytedeco.cuda.global.cudart.cudaSetDevice;
import static org.bytedeco.cuda.global.nvrtc.nvrtcCompileProgram;
import static org.bytedeco.cuda.global.nvrtc.nvrtcCreateProgram;
import static org.bytedeco.cuda.global.nvrtc.nvrtcDestroyProgram;
import static org.bytedeco.cuda.global.nvrtc.nvrtcGetCUBIN;
import static org.bytedeco.cuda.global.nvrtc.nvrtcGetCUBINSize;
import static org.bytedeco.cuda.global.nvrtc.nvrtcGetProgramLog;
import static org.bytedeco.cuda.global.nvrtc.nvrtcGetProgramLogSize;

import io.sparkcollectives.api.Communicator;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.bytedeco.cuda.cudart.CUfunc_st;
import org.bytedeco.cuda.cudart.CUmod_st;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.nvrtc._nvrtcProgram;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.LongPointer;
import org.bytedeco.javacpp.Pointer;
import org.bytedeco.javacpp.PointerPointer;
import org.bytedeco.javacpp.SizeTPointer;

/** A CUDA kernel, compiled by NVRTC for a rank's GPU and queued on its communicator's stream. */
public final class CudaKernel implements AutoCloseable {
  private static final int BLOCK_THREADS = 256;

  /** Compiling takes longer than a round, so an executor does it once. */
  private static final Map<List<String>, byte[]> BINARIES = new ConcurrentHashMap<>();

  private final Communicator comm;
  private final CUmod_st module = new CUmod_st();
  private final CUfunc_st function = new CUfunc_st();

  /** Compiles the {@code extern "C"} function of that name. */
  public CudaKernel(Communicator comm, String source, String name) {
    Bindings.load(org.bytedeco.cuda.global.nvrtc.class);
    this.comm = comm;
    select(comm);
    String architecture =
        "sm_"
            + attribute(cudaDevAttrComputeCapabilityMajor)
            + attribute(cudaDevAttrComputeCapabilityMinor);
    byte[] compiled =
        BINARIES.computeIfAbsent(
            List.of(source, architecture), key -> compile(source, name, architecture));
    try (BytePointer binary = new BytePointer(compiled)) {
      check(cuModuleLoadData(module, binary), "cuModuleLoadData");
    }
    check(cuModuleGetFunction(function, module, name), "cuModuleGetFunction");
  }

  /**
   * Queues at least this many threads, in one dimension.
   *
   * @param arguments one for each parameter, which must be a pointer or a {@code long long}
   */
  public void launch(long threads, long... arguments) {
    int blocks = Math.toIntExact((threads + BLOCK_THREADS - 1) / BLOCK_THREADS);
    select(comm);
    try (LongPointer values = new LongPointer(arguments);
        PointerPointer<Pointer> addresses = new PointerPointer<>((long) arguments.length)) {
      for (int i = 0; i < arguments.length; i++) {
        addresses.put(i, new Address(values.address() + (long) i * Long.BYTES));
      }
      CUstream_st stream = new CUstream_st(new Address(comm.stream()));
      check(
          cuLaunchKernel(
              function,
              blocks,
              1,
              1,
              BLOCK_THREADS,
              1,
              1,
              0,
              stream,
              addresses,
              (PointerPointer<?>) null),
          "cuLaunchKernel");
    }
  }

  private static byte[] compile(String source, String name, String architecture) {
    _nvrtcProgram program = new _nvrtcProgram();
    try (BytePointer text = new BytePointer(source);
        BytePointer file = new BytePointer(name + ".cu");
        PointerPointer<BytePointer> options =
            new PointerPointer<>("--gpu-architecture=" + architecture);
        SizeTPointer size = new SizeTPointer(1)) {
      PointerPointer<?> none = null;
      check(nvrtcCreateProgram(program, text, file, 0, none, none), "nvrtcCreateProgram");
      if (nvrtcCompileProgram(program, 1, options) != 0) {
        check(nvrtcGetProgramLogSize(program, size), "nvrtcGetProgramLogSize");
        byte[] log = new byte[(int) size.get()];
        check(nvrtcGetProgramLog(program, log), "nvrtcGetProgramLog");
        throw new IllegalStateException(
            "NVRTC cannot compile %s for %s: %s"
                .formatted(name, architecture, new String(log, StandardCharsets.UTF_8).trim()));
      }
      check(nvrtcGetCUBINSize(program, size), "nvrtcGetCUBINSize");
      byte[] binary = new byte[(int) size.get()];
      check(nvrtcGetCUBIN(program, binary), "nvrtcGetCUBIN");
      return binary;
    } finally {
      nvrtcDestroyProgram(program);
    }
  }

  private int attribute(int attribute) {
    int[] value = new int[1];
    check(cudaDeviceGetAttribute(value, attribute, comm.device()), "cudaDeviceGetAttribute");
    return value[0];
  }

  /** Makes the rank's GPU the calling thread's current one. */
  static void select(Communicator comm) {
    check(cudaSetDevice(comm.device()), "cudaSetDevice");
  }

  private static void check(int status, String call) {
    if (status != 0) {
      throw new IllegalStateException(call + " failed with error " + status + ".");
    }
  }

  @Override
  public void close() {
    cuModuleUnload(module);
  }
}
