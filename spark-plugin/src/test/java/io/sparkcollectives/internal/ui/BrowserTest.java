package io.sparkcollectives.internal.ui;

import static io.sparkcollectives.internal.ui.WebUi.links;
import static io.sparkcollectives.internal.ui.WebUi.rows;
import static io.sparkcollectives.internal.ui.WebUi.text;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.testing.Background;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The tab in Chromium, while a job waits for a slow rank. It leaves its pictures in target. */
@Tag("browser")
@Timeout(value = 10, unit = TimeUnit.MINUTES)
class BrowserTest {
  private static final int SLOW_RANK = 2;

  /** The colour of the badge on a rank that is awaited. */
  private static final int RED = 0xffb3261e;

  /** The colour of the topmost line in each plot. */
  private static final int RANK_3 = 0xffcc79a7;

  private static int train(Communicator comm, MarkerFiles markers) throws InterruptedException {
    double[] gradient = new double[1 << 16];
    FaultInjection.awaitAllFormed(comm);
    for (int round = 0; round < 12; round++) {
      if (comm.rank() == SLOW_RANK && round == 11) {
        while (!markers.has("seen")) {
          Thread.sleep(20);
        }
      }
      boolean breaks = round == 3 && comm.rank() == 0;
      comm.withRecovery(
          () -> {
            if (breaks && comm.recoveries() == 0) {
              FaultInjection.failNextCall(comm);
            }
            comm.allReduce(gradient, ReduceOp.SUM);
            return 0;
          });
      comm.report(
          round,
          Map.of(
              "loss", (1.0 + comm.rank() / 8.0) / (round + 1), "accuracy", 1 - 1 / (round + 2.0)));
    }
    return comm.rank();
  }

  @Test
  void flagsTheSlowRankOfARunningJob(@TempDir Path scratch) throws Exception {
    Chromium chromium = new Chromium(scratch);
    MarkerFiles markers = new MarkerFiles(scratch);
    Path pictures = Files.createDirectories(Path.of("target", "screenshots"));
    WebUi ui = WebUi.start(4, Map.of("spark.app.name", "training"));
    try {
      CompletableFuture<List<Integer>> job =
          Background.supply(
              () -> {
                ui.spark().sparkContext().setJobDescription("fit <b>model</b>");
                return RankJobs.run(ui.spark(), 4, comm -> train(comm, markers));
              });
      MarkerFiles.awaitTrue("the slow rank to stand out", () -> job.isDone() || standsOut(ui));
      assertThat(job).isNotDone();

      String groups = chromium.open(ui.address("/collectives/"), pictures.resolve("groups.png"));
      assertThat(rows(groups, "live"))
          .singleElement()
          .asString()
          .contains(
              "mapRanks of a lambda in RankJobs.run fit &lt;b&gt;model&lt;/b&gt;",
              "running",
              "awaited rank 2");

      Path picture = pictures.resolve("group.png");
      String group = chromium.open(ui.address(links(groups, "/group/").get(0)), picture);
      assertThat(text(group)).containsPattern("rank 2 \\(executor .*\\) has kept others waiting");
      List<List<String>> ranks = rows(group, "ranks");
      assertThat(ranks.get(SLOW_RANK).get(0)).endsWith("awaited straggler");
      assertThat(ranks.get(SLOW_RANK)).contains("is running its own code after operation 11");
      assertThat(ranks).filteredOn(row -> row.get(0).contains("awaited")).hasSize(1);
      assertThat(ranks.get(0).get(4))
          .startsWith("is in operation 12, allReduce(65536 FLOAT64, SUM");
      assertThat(rows(group, "recoveries")).singleElement().asString().contains("link error");
      assertThat(pixelsOf(RED, picture)).isGreaterThan(500);
      assertThat(text(group)).contains("Reported values", "accuracy", "rank 0: 0.09091 at step 10");
      // Far more than the squares of the legends have.
      assertThat(pixelsOf(RANK_3, picture)).isGreaterThan(600);

      markers.set("seen", "");
      assertThat(job.get()).containsExactly(0, 1, 2, 3);
      assertThat(rows(ui.page("/collectives/"), "faulty"))
          .singleElement()
          .asString()
          .contains("committed")
          .doesNotContain("awaited");
    } finally {
      markers.set("seen", "");
      ui.spark().stop();
    }
  }

  /** From here on only the slow rank's lag grows, so its warnings stay. */
  private static boolean standsOut(WebUi ui) {
    List<List<String>> ranks =
        links(ui.page("/collectives/"), "/group/").stream()
            .flatMap(link -> rows(ui.page(link), "ranks").stream())
            .toList();
    return ranks.stream().filter(row -> row.get(4).startsWith("is in operation 12")).count() == 3
        && ranks
            .get(SLOW_RANK)
            .containsAll(
                List.of("2 awaited straggler", "is running its own code after operation 11"));
  }

  private static long pixelsOf(int colour, Path picture) throws IOException {
    BufferedImage image = ImageIO.read(picture.toFile());
    int[] pixels =
        image.getRGB(0, 0, image.getWidth(), image.getHeight(), null, 0, image.getWidth());
    return IntStream.of(pixels).filter(pixel -> pixel == colour).count();
  }
}
