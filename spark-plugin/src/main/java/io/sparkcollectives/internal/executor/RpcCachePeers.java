package io.sparkcollectives.internal.executor;

import io.sparkcollectives.internal.rpc.OneWayEndpoint;
import io.sparkcollectives.internal.transport.nccl.CachePeers;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.util.RpcUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple2;

/**
 * Reaches the other holders of a communicator through the driver. A name alone says that it is
 * being aborted, and a name with an endpoint that it is kept there.
 */
public final class RpcCachePeers implements CachePeers {
  public static final String REGISTRY = "CollectivesKeptCommunicators";
  private static final Logger LOG = LoggerFactory.getLogger(RpcCachePeers.class);

  private final RpcEndpointRef own;
  private final RpcEndpointRef registry;

  public RpcCachePeers(Consumer<UUID> evict) {
    SparkEnv env = SparkEnv.get();
    registry = RpcUtils.makeDriverRef(REGISTRY, env.conf(), env.rpcEnv());
    own =
        env.rpcEnv()
            .setupEndpoint(
                "CollectivesCache-" + UUID.randomUUID(),
                new OneWayEndpoint(env.rpcEnv(), name -> evict.accept((UUID) name)));
  }

  @Override
  public void onKept(UUID communicator) {
    send(new Tuple2<>(communicator, own));
  }

  @Override
  public void onAborting(UUID communicator) {
    send(communicator);
  }

  private void send(Object message) {
    try {
      registry.send(message);
    } catch (Exception e) { // Scala declares none.
      LOG.debug("Other ranks will keep their communicator until its time is up.", e);
    }
  }
}
