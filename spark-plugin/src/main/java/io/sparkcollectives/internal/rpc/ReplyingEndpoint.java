package io.sparkcollectives.internal.rpc;

import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.spark.rpc.IsolatedThreadSafeRpcEndpoint;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEnv;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/**
 * Answers messages of Spark's RPC, on a thread of its own. Spark serves all plugins' messages on
 * one thread, so there another plugin could make every rank seem silent.
 *
 * @param handler takes a message and the way to reply, which it may use later
 */
public record ReplyingEndpoint(RpcEnv rpcEnv, BiConsumer<byte[], Consumer<byte[]>> handler)
    implements IsolatedThreadSafeRpcEndpoint {
  @Override
  public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext caller) {
    return new AbstractPartialFunction<>() {
      @Override
      public boolean isDefinedAt(Object message) {
        return message instanceof byte[];
      }

      @Override
      public BoxedUnit apply(Object message) {
        handler.accept((byte[]) message, caller::reply);
        return BoxedUnit.UNIT;
      }
    };
  }
}
