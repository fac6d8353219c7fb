package io.sparkcollectives.internal.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.RankedDataset;
import io.sparkcollectives.api.CollectiveMismatchException;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.testing.Background;
import io.sparkcollectives.testing.LoggedWarnings;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import java.util.zip.CRC32C;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Checkpoints that a later job finds, whatever has happened to their files. */
@Tag("contract")
@Timeout(300)
@Tag("slow")
class CheckpointDirTest {
  @TempDir Path directory;

  private RankedDataset ranks(int count) {
    return RankJobs.of(TestCluster.shared(), count).checkpointDir(directory.toString());
  }

  /** Returns what each rank has restored, and then saves these values. */
  private List<String> resumeAndSave(String... values) {
    return RankJobs.run(
        ranks(2),
        comm -> {
          String restored = comm.<String>restore().orElse("nothing");
          Stream.of(values).forEach(value -> comm.checkpoint(value + comm.rank()));
          return restored;
        });
  }

  private List<Path> folders() throws IOException {
    MarkerFiles.awaitTrue("the lease's end", () -> Files.notExists(directory.resolve("lease")));
    try (Stream<Path> all = Files.list(directory)) {
      return all.filter(Files::isDirectory).sorted().toList();
    }
  }

  private Map<Path, String> contents() throws IOException {
    Map<Path, String> files = new HashMap<>();
    for (Path folder : folders()) {
      for (File file : folder.toFile().listFiles()) {
        files.put(file.toPath(), Arrays.toString(Files.readAllBytes(file.toPath())));
      }
    }
    return files;
  }

  @Test
  void aLaterJobGoesOnAndTwoAreKeptBesideTheUsersFiles() throws IOException {
    Path own = Files.writeString(directory.resolve("checkpoint-notes"), "mine");
    assertThat(resumeAndSave("a", "b", "c")).containsOnly("nothing");
    assertThat(resumeAndSave("d")).containsExactly("c0", "c1");
    assertThat(folders())
        .extracting(folder -> folder.getFileName().toString().substring(0, 21))
        .containsExactly("checkpoint-0000000003", "checkpoint-0000000004");
    assertThat(own).hasContent("mine");
  }

  @ParameterizedTest
  @CsvSource({
    "rank-1, flip, does not match its checksum",
    "rank-0, cut, bytes",
    "rank-1, delete, is missing",
    "manifest, flip, is damaged",
    "manifest, cut, is damaged"
  })
  void aDamagedOneFallsBackToTheOneBefore(String name, String damage, String warning)
      throws IOException {
    resumeAndSave("a", "b");
    Path file = folders().get(1).resolve(name);
    byte[] bytes = Files.readAllBytes(file);
    bytes[bytes.length - 2] ^= 1;
    switch (damage) {
      case "flip" -> Files.write(file, bytes);
      case "cut" -> Files.write(file, Arrays.copyOf(bytes, bytes.length / 2));
      default -> Files.delete(file);
    }
    try (LoggedWarnings log = new LoggedWarnings()) {
      assertThat(resumeAndSave("c")).containsExactly("a0", "a1");
      assertThat(log.containing("checkpoint-0000000002"))
          .singleElement()
          .asString()
          .contains(warning);
    }
    assertThat(folders()).hasSize(2).doesNotContain(file.getParent());
  }

  @Test
  void anotherNumberOfRanksOrALaterFormatIsRefusedAndNothingDeleted() throws IOException {
    resumeAndSave("a", "b");
    Map<Path, String> before = contents();
    assertThatThrownBy(() -> RankJobs.run(ranks(3), Communicator::rank))
        .hasMessageContainingAll("a checkpoint of 2 ranks", "ranks(2)");
    assertThat(contents()).isEqualTo(before);

    String later = "spark-collectives checkpoint, format 2\n";
    CRC32C checksum = new CRC32C();
    checksum.update(later.getBytes(UTF_8));
    Files.writeString(
        folders().get(1).resolve("manifest"), later + "crc32c %x\n".formatted(checksum.getValue()));
    before = contents();
    assertThatThrownBy(() -> resumeAndSave("c")).hasMessageContainingAll("format 2", "Upgrade");
    assertThat(contents()).isEqualTo(before);
  }

  @Test
  void aDirectoryInUseIsRefused(@TempDir Path elsewhere) throws Exception {
    MarkerFiles markers = new MarkerFiles(elsewhere);
    RankJobs.Code<String> holding =
        comm -> {
          comm.checkpoint("a" + comm.rank());
          markers.set("saved-" + comm.rank(), "");
          markers.await("refused");
          comm.checkpoint("b" + comm.rank());
          return "";
        };
    var first = Background.supply(() -> RankJobs.run(ranks(2), holding));
    markers.await("saved-0");
    assertThatThrownBy(() -> resumeAndSave("x")).hasMessageContaining("is in use by stage");
    markers.set("refused", "");
    first.get();
    assertThat(resumeAndSave()).containsExactly("b0", "b1");
  }

  @Test
  void noCheckpointRestsOnAMismatchedCall() throws IOException {
    RankJobs.Code<Integer> job =
        comm -> {
          long[] value = {comm.rank() + 5};
          comm.allReduce(value, comm.rank() == 0 ? ReduceOp.SUM : ReduceOp.MAX);
          comm.checkpoint(value);
          return 0;
        };
    assertThatThrownBy(() -> RankJobs.run(ranks(2), job))
        .hasCauseInstanceOf(CollectiveMismatchException.class);
    assertThat(contents().keySet()).noneMatch(file -> file.endsWith("manifest"));
  }

  @Test
  void aPathThatIsNoDirectoryIsNamed() throws IOException {
    assertThatThrownBy(() -> ranks(2).checkpointDir("nosuch://x")).hasMessageContaining("nosuch");
    assertThatThrownBy(() -> ranks(2).checkpointDir(" ")).hasMessageContaining("needs a path");
    String file = Files.createFile(directory.resolve("file")).toString();
    assertThatThrownBy(() -> RankJobs.run(ranks(2).checkpointDir(file), Communicator::rank))
        .hasMessageContainingAll("checkpointDir cannot use", file);
  }

  /** Those files were written by format 1, and must never be made anew. */
  @Test
  void theFirstFormatStillOpens() throws Exception {
    FileUtils.copyDirectory(
        new File(getClass().getResource("format-1").toURI()), directory.toFile());
    assertThat(resumeAndSave()).containsExactly("b0", "b1");
  }
}
