package io.sparkcollectives.internal.linalg;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static org.bytedeco.cuda.global.cudart.cuLaunchKernel;
import static org.bytedeco.cuda.global.cudart.cuModuleGetFunction;
import static org.bytedeco.cuda.global.cudart.cuModuleLoadData;
import static org.bytedeco.cuda.global.cudart.cudaDevAttrComputeCapabilityMajor;
import static org.bytedeco.cuda.global.cudart.cudaDevAttrComputeCapabilityMinor;
import static org.bytedeco.cuda.global.cudart.cudaDeviceGetAttribute;
import static org.bytedeco.cuda.global.nvrtc.nvrtcCompileProgram;
import static org.bytedeco.cuda.global.nvrtc.nvrtcCreateProgram;
import static org.bytedeco.cuda.global.nvrtc.nvrtcDestroyProgram;
import static org.bytedeco.cuda.global.nvrtc.nvrtcGetCUBIN;
import static org.bytedeco.cuda.global.nvrtc.nvrtcGetCUBINSize;
import static org.bytedeco.cuda.global.nvrtc.nvrtcGetProgramLog;
import static org.bytedeco.cuda.global.nvrtc.nvrtcGetProgramLogSize;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.internal.common.NativeLoading;
import io.sparkcollectives.internal.memory.cuda.CudaRuntime;
import io.sparkcollectives.internal.memory.cuda.JavaCppLibraries;
import io.sparkcollectives.internal.memory.cuda.UnownedPointer;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.bytedeco.cuda.cudart.CUfunc_st;
import org.bytedeco.cuda.cudart.CUmod_st;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.global.nvrtc;
import org.bytedeco.cuda.nvrtc._nvrtcProgram;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Loader;
import org.bytedeco.javacpp.LongPointer;
import org.bytedeco.javacpp.PointerPointer;
import org.bytedeco.javacpp.SizeTPointer;
import org.jspecify.annotations.Nullable;

/** An {@code extern "C"} kernel, compiled by NVRTC and queued on a communicator's stream. */
public final class CudaKernel {
  /** The threads of a block. */
  public static final int BLOCK_THREADS = 256;

  public static final int WARP_THREADS = 32;

  private record SourceFile(Class<?> owner, String name, int device) {}

  /** Compiling takes longer than a fit, so modules stay for as long as the process. */
  private static final Map<SourceFile, CUmod_st> MODULES = new ConcurrentHashMap<>();

  private static final Set<Class<?>> LOADED_LIBRARIES = ConcurrentHashMap.newKeySet();

  private final Communicator comm;
  private final String name;
  private final CUfunc_st function;

  private CudaKernel(Communicator comm, String name, CUfunc_st function) {
    this.comm = comm;
    this.name = name;
    this.function = function;
  }

  static CudaKernel of(Communicator comm, Class<?> owner, String file, String name) {
    CudaRuntime.api().setDevice(comm.device());
    CUmod_st module =
        MODULES.computeIfAbsent(new SourceFile(owner, file, comm.device()), CudaKernel::load);
    CUfunc_st function = new CUfunc_st();
    check(cuModuleGetFunction(function, module, name), "cuModuleGetFunction of " + name);
    return new CudaKernel(comm, name, function);
  }

  /**
   * Queues at least this many threads, in one dimension.
   *
   * @param arguments for a pointer, {@link Doubles}, a {@link Buffer} or null; for a {@code long
   *     long}, an {@code int} or a {@code long}; for a {@code double}, a {@code double}
   */
  public void launch(long threads, @Nullable Object... arguments) {
    if (threads == 0) {
      return;
    }
    int blocks = Math.toIntExact((threads + BLOCK_THREADS - 1) / BLOCK_THREADS);
    int count = arguments.length;
    CudaRuntime.api().setDevice(comm.device());
    // The address of each value, and then the values.
    try (LongPointer words = new LongPointer(2L * count)) {
      for (int i = 0; i < count; i++) {
        words.put(i, words.address() + (long) (count + i) * Long.BYTES);
        words.put((long) count + i, wordOf(arguments[i]));
      }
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
              new CUstream_st(UnownedPointer.at(comm.stream())),
              new PointerPointer<>(UnownedPointer.at(words.address())),
              (PointerPointer<?>) null),
          name);
    }
  }

  private static long wordOf(@Nullable Object argument) {
    if (argument instanceof Doubles values) {
      return values.buffer().address();
    } else if (argument instanceof Buffer buffer) {
      return buffer.address();
    } else if (argument instanceof Double number) {
      return Double.doubleToRawLongBits(number);
    } else if (argument instanceof Integer number) {
      return number;
    }
    return argument == null ? 0 : (Long) argument;
  }

  /** Loads one of NVIDIA's libraries, given the class of its bindings. */
  static void loadLibrary(Class<?> bindings, String name) {
    if (LOADED_LIBRARIES.contains(bindings)) {
      return;
    }
    try {
      NativeLoading.shielded(() -> Loader.load(bindings));
    } catch (LinkageError e) {
      throw new IllegalStateException(
          "Cannot load %s for CUDA %d. Install it on the executors, and put it on their LD_LIBRARY_PATH."
              .formatted(name, JavaCppLibraries.cudaMajor()),
          e);
    }
    LOADED_LIBRARIES.add(bindings);
  }

  private static CUmod_st load(SourceFile file) {
    loadLibrary(nvrtc.class, "NVRTC");
    String architecture =
        "sm_"
            + attribute(cudaDevAttrComputeCapabilityMajor, file.device)
            + attribute(cudaDevAttrComputeCapabilityMinor, file.device);
    CUmod_st module = new CUmod_st();
    String source =
        read(file.owner, file.name)
            .replace("#include \"threads.cuh\"", read(CudaKernel.class, "threads.cuh"));
    try (BytePointer binary = new BytePointer(compile(source, file.name, architecture))) {
      check(cuModuleLoadData(module, binary), "cuModuleLoadData");
    }
    return module;
  }

  private static String read(Class<?> owner, String name) {
    try (InputStream source = requireNonNull(owner.getResourceAsStream(name), name)) {
      return new String(source.readAllBytes(), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static byte[] compile(String source, String name, String architecture) {
    _nvrtcProgram program = new _nvrtcProgram();
    try (BytePointer text = new BytePointer(source);
        BytePointer file = new BytePointer(name);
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
                .formatted(name, architecture, new String(log, UTF_8).trim()));
      }
      check(nvrtcGetCUBINSize(program, size), "nvrtcGetCUBINSize");
      byte[] binary = new byte[(int) size.get()];
      check(nvrtcGetCUBIN(program, binary), "nvrtcGetCUBIN");
      return binary;
    } finally {
      nvrtcDestroyProgram(program);
    }
  }

  private static int attribute(int attribute, int device) {
    int[] value = new int[1];
    check(cudaDeviceGetAttribute(value, attribute, device), "cudaDeviceGetAttribute");
    return value[0];
  }

  private static void check(int status, String call) {
    if (status != 0) {
      throw new IllegalStateException(call + " failed with error " + status + ".");
    }
  }
}
