package io.sparkcollectives.internal.rpc;

import java.util.function.Consumer;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.rpc.ThreadSafeRpcEndpoint;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/** Hands messages of Spark's RPC that need no reply to a handler, one at a time. */
public final class OneWayEndpoint implements ThreadSafeRpcEndpoint {
  private final RpcEnv rpcEnv;
  private final Consumer<Object> handler;

  public OneWayEndpoint(RpcEnv rpcEnv, Consumer<Object> handler) {
    this.rpcEnv = rpcEnv;
    this.handler = handler;
  }

  @Override
  public RpcEnv rpcEnv() {
    return rpcEnv;
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receive() {
    return new AbstractPartialFunction<>() {
      @Override
      public boolean isDefinedAt(Object message) {
        return true;
      }

      @Override
      public BoxedUnit apply(Object message) {
        handler.accept(message);
        return BoxedUnit.UNIT;
      }
    };
  }
}
