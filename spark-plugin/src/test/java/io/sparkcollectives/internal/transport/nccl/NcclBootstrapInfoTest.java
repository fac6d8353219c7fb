package io.sparkcollectives.internal.transport.nccl;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class NcclBootstrapInfoTest {
  @Test
  void ranksOfOneProcessAreNoticed() {
    List<NcclBootstrapInfo> bootstrapInfos =
        Stream.of(1, 2, 1)
            .map(
                process ->
                    new NcclBootstrapInfo(
                        new UUID(0, process), Optional.empty(), true, new byte[0]))
            .map(bootstrapInfo -> NcclBootstrapInfo.decode(bootstrapInfo.encode()))
            .toList();
    assertThat(NcclBootstrapInfo.shareAProcess(bootstrapInfos)).isTrue();
    assertThat(NcclBootstrapInfo.shareAProcess(bootstrapInfos.subList(0, 2))).isFalse();
  }

  @ParameterizedTest
  @CsvSource({
    "1 1 1, true",
    "1, true",
    "1 1 2, false",
    "1 0 1, false",
    "0 1 1, false",
    "0 0, false"
  })
  void aGroupAdoptsOnlyWhatAllItsRanksHave(String names, boolean adopts) {
    List<NcclBootstrapInfo> bootstrapInfos =
        Stream.of(names.split(" "))
            .map(
                name -> Optional.of(Long.valueOf(name)).filter(n -> n > 0).map(n -> new UUID(n, n)))
            .map(
                kept ->
                    NcclBootstrapInfo.decode(
                        new NcclBootstrapInfo(new UUID(9, 9), kept, true, new byte[] {4, 2})
                            .encode()))
            .toList();
    assertThat(NcclBootstrapInfo.allKeptTheSame(bootstrapInfos)).isEqualTo(adopts);
    assertThat(bootstrapInfos.get(0).uniqueId()).containsExactly(4, 2);
  }
}
