package io.sparkcollectives.internal.executor;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("versions")
@Tag("slow")
class RpcCachePeersTest {
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void executorsThatKeepACommunicatorHearOfItsAbort(boolean abortsFirst) {
    UUID name = UUID.randomUUID();
    List<UUID> heard =
        RankJobs.run(
            TestCluster.shared(),
            3,
            comm -> {
              CompletableFuture<UUID> evicted = new CompletableFuture<>();
              RpcCachePeers peers = new RpcCachePeers(evicted::complete);
              peers.onKept(UUID.randomUUID());
              boolean aborts = comm.rank() == 0;
              for (boolean turnOfAbort : List.of(abortsFirst, !abortsFirst)) {
                if (aborts && turnOfAbort) {
                  peers.onAborting(name);
                } else if (!aborts && !turnOfAbort) {
                  peers.onKept(name);
                }
                comm.barrier();
              }
              return aborts ? name : evicted.get(30, TimeUnit.SECONDS);
            });
    assertThat(heard).containsExactly(name, name, name);
  }
}
