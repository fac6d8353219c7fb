package io.sparkcollectives.internal.rpc;

import static java.util.Objects.requireNonNullElse;

import io.sparkcollectives.api.CollectiveException;
import java.io.Serializable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.rpc.RpcTimeout;
import org.apache.spark.util.RpcUtils;
import org.apache.spark.util.ThreadUtils;
import org.jspecify.annotations.Nullable;
import scala.concurrent.Future;
import scala.concurrent.duration.FiniteDuration;
import scala.reflect.ClassTag;

/** An object on the driver that executors call. Spark's RPC authenticates both ends. */
public final class DriverService<S> {
  /** It runs on the service's one RPC thread, and must not block. */
  public interface Call<S, R> extends Serializable {
    CompletableFuture<R> on(S service);
  }

  private record Reply(@Nullable Object value, @Nullable Throwable error) implements Serializable {}

  /** Callers have deadlines of their own. */
  private static final RpcTimeout NO_LIMIT =
      new RpcTimeout(FiniteDuration.apply(365, TimeUnit.DAYS), "a year");

  /** Spark's own class loader may not see this library, so messages pass as bytes. */
  private static final SparkObjectCodec CODEC =
      SparkObjectCodec.java(DriverService.class.getClassLoader());

  private final String name;
  private final SparkEnv env = SparkEnv.get();
  private @Nullable RpcEndpointRef driver;

  /** Makes an executor's way to the service that was given this name in {@link #serve}. */
  public DriverService(String name) {
    this.name = name;
  }

  /** The result fails with what the service threw, or else with an error of Spark's RPC. */
  public <R> CompletableFuture<R> call(Call<S, R> call) {
    Future<byte[]> reply = driver().ask(CODEC.encode(call), NO_LIMIT, ClassTag.apply(byte[].class));
    return toJava(reply).thenCompose(DriverService::resultOf);
  }

  @SuppressWarnings("unchecked") // It is what the call returned.
  private static <R> CompletableFuture<R> resultOf(byte[] encoded) {
    Reply reply = (Reply) CODEC.decode(encoded);
    return reply.error == null
        ? CompletableFuture.completedFuture((R) reply.value)
        : CompletableFuture.failedFuture(reply.error);
  }

  private synchronized RpcEndpointRef driver() {
    if (driver == null) {
      driver = RpcUtils.makeDriverRef(name, env.conf(), env.rpcEnv());
    }
    return driver;
  }

  public static <T> CompletableFuture<T> toJava(Future<T> future) {
    CompletableFuture<T> result = new CompletableFuture<>();
    future.onComplete(
        done ->
            done.isSuccess()
                ? result.complete(done.get())
                : result.completeExceptionally(done.failed().get()),
        ThreadUtils.sameThread());
    return result;
  }

  public static <S> void serve(RpcEnv rpc, String name, S service) {
    rpc.setupEndpoint(
        name, new ReplyingEndpoint(rpc, (call, reply) -> answer(service, call, reply)));
  }

  @SuppressWarnings("unchecked") // Executors send a service only its own calls.
  private static <S> void answer(S service, byte[] call, Consumer<byte[]> reply) {
    var unused =
        ((Call<S, ?>) CODEC.decode(call))
            .on(service)
            .whenComplete((value, error) -> reply.accept(encode(new Reply(value, error))));
  }

  /** A reply that cannot be serialized becomes an error's text, or the caller would get none. */
  private static byte[] encode(Reply reply) {
    try {
      return CODEC.encode(reply);
    } catch (RuntimeException | Error e) {
      String text = requireNonNullElse(reply.error, e).toString();
      return CODEC.encode(new Reply(null, new CollectiveException(text)));
    }
  }
}
