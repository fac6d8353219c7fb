package io.sparkcollectives.internal.ui;

import static io.sparkcollectives.internal.ui.WebUi.links;
import static io.sparkcollectives.internal.ui.WebUi.rows;
import static io.sparkcollectives.internal.ui.WebUi.text;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Collectives;
import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.coordinator.ScriptedGroup;
import io.sparkcollectives.internal.driver.DriverRuntime;
import io.sparkcollectives.testing.FaultInjection;
import io.sparkcollectives.testing.MarkerFiles;
import io.sparkcollectives.testing.RankJobs;
import io.sparkcollectives.testing.TestCluster;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.function.MapFunction;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The tab over plain HTTP. Groups too large or too many to run are scripted. */
@Timeout(value = 5, unit = TimeUnit.MINUTES)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class CollectivesTabTest {
  private static final String GROUPS = "/collectives/";
  private static final String HOSTILE = "\"><img src=x onerror=alert(1)>&";
  private static final String ESCAPED = "&quot;&gt;&lt;img src=x onerror=alert(1)&gt;&amp;";

  private static WebUi ui;
  private static Coordinator coordinator;

  /** Far above the real jobs' stages. */
  private static int lastStage = 1000;

  @BeforeAll
  static void start() {
    String filter = headerFilter();
    ui =
        WebUi.start(
            2,
            Map.of(
                "spark.acls.enable",
                "true",
                "spark.ui.view.acls",
                "friend",
                "spark.ui.filters",
                filter,
                "spark." + filter + ".param.headerConfig",
                "set X-Filtered: yes"));
    coordinator = DriverRuntime.of(ui.spark().sparkContext()).coordinator();
  }

  /** A filter of our own would have to choose between javax.servlet and jakarta.servlet. */
  private static String headerFilter() {
    return Stream.of(
            "org/sparkproject/jetty/servlets/HeaderFilter",
            "org/sparkproject/jetty/ee10/servlets/HeaderFilter")
        .filter(name -> ClassLoader.getSystemResource(name + ".class") != null)
        .findFirst()
        .orElseThrow()
        .replace('/', '.');
  }

  @AfterAll
  static void stop() {
    ui.spark().stop();
  }

  private static ScriptedGroup script(int ranks) {
    return new ScriptedGroup(coordinator, ++lastStage, ranks);
  }

  private static String group(int stage) {
    return "/collectives/group/?stage=" + stage + "&attempt=0";
  }

  @Test
  @Tag("versions")
  @Order(1)
  void showsARealGroupThatRecoversAndThenFails() {
    ui.spark().sparkContext().setJobDescription("job " + HOSTILE);
    assertThatThrownBy(
            () ->
                RankJobs.run(
                    ui.spark(),
                    2,
                    comm -> {
                      FaultInjection.recoverOnce(comm, new long[1024]);
                      if (comm.rank() == 1) {
                        throw new IllegalStateException("thrown " + HOSTILE);
                      }
                      comm.barrier();
                      return 0;
                    }))
        .hasMessageContaining("thrown");

    String groups = ui.awaitPage(GROUPS, "job " + ESCAPED, "failed or recovered");
    assertThat(rows(groups, "faulty"))
        .singleElement()
        .asString()
        .contains("mapRanks of a lambda in RankJobs.run", "failed", "rank 1");
    assertThat(ui.awaitPage(links(groups, "/stages/stage/").get(0), "Details for Stage"))
        .contains(GROUPS);

    String page = ui.page(links(groups, "/group/").get(0));
    assertThat(page)
        .contains("IllegalStateException: thrown " + ESCAPED)
        .doesNotContain("<img src=x");
    assertThat(text(page))
        .contains(
            "Failure cause: peer failed",
            "Flight record ranks state last calls",
            "has failed #1 allReduce(1024 INT64");
    assertThat(rows(page, "recoveries"))
        .singleElement()
        .asString()
        .contains("transport", "an injected link error");
    assertThat(rows(page, "ranks"))
        .hasSize(2)
        .allSatisfy(row -> assertThat(row).containsSubsequence("driver", "1", "16.0 KiB"));
    assertThat(ui.page("/metrics/json/"))
        .contains(
            ".driver.plugin.io.sparkcollectives.CollectivesPlugin.recoveries\":{\"count\":1}");
  }

  @Test
  @Order(2)
  void showsHowFarEachRankHasLoaded(@TempDir Path folder) {
    MarkerFiles markers = new MarkerFiles(folder);
    MapFunction<Long, Long> stopsOnce =
        id -> {
          MarkerFiles.awaitTrue("the gate", () -> id != 5000 || markers.has("gate"));
          return id;
        };
    ui.spark().sparkContext().setJobDescription("slow input");
    Dataset<Row> gathered =
        Collectives.on(ui.spark().range(0, 8000, 1, 2).map(stopsOnce, Encoders.LONG()))
            .ranks(2)
            .allGather();
    var job = gathered.javaRDD().countAsync();

    String group = links(ui.awaitPage(GROUPS, "slow input"), "/group/").get(0);
    List<List<String>> loading = rows(ui.awaitPage(group, "4,000", "1,000"), "ranks");
    assertThat(loading.stream().sorted(Comparator.comparing(row -> row.get(0))))
        .satisfiesExactly(
            row -> assertThat(row).containsSequence("4,000", "62.5 KiB"),
            row -> assertThat(row).containsSequence("1,000", "15.6 KiB"));
    markers.set("gate", "");
    assertThat(job).succeedsWithin(Duration.ofMinutes(1)).isEqualTo(16_000L);
  }

  @Test
  @Order(3)
  void plotsWhatRanksReportedUpToTheirEnd() {
    ui.spark().sparkContext().setJobDescription("reporting");
    RankJobs.run(
        ui.spark(),
        2,
        comm -> {
          double[] losses = {4, 2, Double.NaN, 0};
          for (int step = 0; step < losses.length - comm.rank(); step++) {
            comm.report(10L * step, Map.of(HOSTILE, losses[step] + comm.rank()));
          }
          comm.report(Long.MIN_VALUE, Map.of("huge", comm.rank() == 0 ? 1e308 : -1e308));
          return 0;
        });

    String page =
        links(ui.awaitPage(GROUPS, "reporting"), "/group/").stream()
            .map(ui::page)
            .filter(each -> each.contains("reporting"))
            .findFirst()
            .orElseThrow();
    assertThat(page)
        .contains("<strong>" + ESCAPED, "rank 0: 0.000 at step 30", "rank 1: NaN at step 20")
        .contains("M70.0 36.0h0L170.7 92.0M372.0 148.0h0", "M221.0 8.0h0", "M221.0 148.0h0")
        .doesNotContain("<img src=x");
  }

  @Test
  @Tag("versions")
  void honoursAccessControlAndFilters() {
    for (String path : List.of(GROUPS + "?", group(0) + "&")) {
      HttpResponse<String> allowed = ui.get(path + "doAs=friend");
      assertThat(allowed.statusCode()).isEqualTo(200);
      assertThat(allowed.headers().allValues("X-Filtered")).containsExactly("yes");
      assertThat(ui.get(path + "doAs=stranger").statusCode()).isEqualTo(403);
    }
  }

  @Test
  @Tag("versions")
  void linksKeepAProxysPrefix() {
    script(101).commit();
    for (String path : List.of(GROUPS, group(lastStage))) {
      String page = ui.page(path, "X-Forwarded-Context", "/proxy/app");
      assertThat(links(page, "attempt=0"))
          .hasSizeGreaterThan(1)
          .allMatch(link -> link.startsWith("/proxy/app/"));
      assertThat(ui.page(path, "X-Forwarded-Context", "/" + HOSTILE)).doesNotContain("<img src=x");
    }
  }

  @Test
  void escapesNamesCallsAndCauses() {
    ScriptedGroup group = script(2).named(HOSTILE);
    group.recover("cause " + HOSTILE);
    MarkerFiles.awaitTrue(
        "rank 1 to be awaited",
        () -> {
          group.call(0, true);
          group.compute(1);
          return ui.page(group(lastStage)).contains("Thread dump");
        });
    String page = ui.page(group(lastStage));
    assertThat(page)
        .contains("cause " + ESCAPED, "GPU-" + ESCAPED, "barrier(" + ESCAPED, "executor " + ESCAPED)
        .doesNotContain("<img src=x");
    assertThat(links(page, "threadDump"))
        .singleElement()
        .asString()
        .matches("[^=]*executorId=[\\w%+]*");

    group.fail(new IllegalStateException(HOSTILE));
    assertThat(ui.page(GROUPS)).contains("(executor " + ESCAPED).doesNotContain("<img src=x");
  }

  @Test
  void aThousandRanksComeAHundredAtATimeWithTheSlowHostFirst() {
    script(1024).waitedMillis(rank -> rank / 8 == 90 ? rank : 86_400_000).commit();

    String page = ui.page(group(lastStage));
    assertThat(page).hasSizeLessThan(100_000);
    assertThat(text(page))
        .contains("rank 720 (executor node720 on node90) has held the group back", "and 5 more");
    assertThat(rows(page, "ranks"))
        .hasSize(100)
        .extracting(row -> row.get(0))
        .startsWith("720 straggler", "721 straggler")
        .containsSequence("727 straggler", "0", "1");
    assertThat(text(ui.page(GROUPS))).contains("straggler ranks 720, 721, 722 and 5 more");

    String byRank = ui.page(links(page, "sort=rank").get(0));
    assertThat(rows(ui.page(links(byRank, "page=11").get(0)), "ranks"))
        .hasSize(24)
        .last()
        .asString()
        .startsWith("[1023, node127, node1023, GPU-node1023, has returned, 0, 0 B, 2, 1.0 KiB");
    assertThat(rows(ui.page(group(lastStage) + "&sort=host"), "ranks").get(16)).contains("node10");
  }

  @Test
  void evenRanksAreNotMarked() {
    script(4).waitedMillis(rank -> 5000 + rank).commit();
    assertThat(text(ui.page(group(lastStage))))
        .contains("No rank stands out")
        .doesNotContain("straggler");
  }

  @Test
  void keepsAHundredGroupsAndDoesNotLoseAFailureAmongThem() {
    script(1).fail(new IllegalStateException("x".repeat(1_000_000)));
    int failed = lastStage;
    IntStream.range(0, 101).forEach(unused -> script(1).commit());

    assertThat(rows(ui.page(GROUPS), "healthy"))
        .hasSize(100)
        .extracting(row -> row.get(0))
        .startsWith("" + lastStage)
        .endsWith("" + (failed + 2));
    assertThat(ui.page(group(failed + 1))).contains("no longer among");
    assertThat(ui.page(group(failed))).contains("Failure cause").hasSizeLessThan(50_000);
  }

  @Test
  void keepsFewerGroupsIfTheyAreLarge() {
    IntStream.range(0, 11).forEach(unused -> script(1024).commit());
    assertThat(rows(ui.page(GROUPS), "healthy")).hasSize(9);
  }

  @Test
  void refusesBadParametersByName() {
    script(1).commit();
    Map.of(
            "/collectives/group/?stage=-1",
            "stage must be a whole number",
            group(lastStage) + "&sort=%3Cb%3E",
            "sort must be one of")
        .forEach(
            (path, complaint) -> {
              assertThat(ui.get(path).statusCode()).isEqualTo(400);
              assertThat(ui.get(path).body()).contains(complaint);
            });
    assertThat(rows(ui.page(group(lastStage) + "&page=999"), "ranks")).hasSize(1);
  }

  @Test
  @Order(Integer.MAX_VALUE)
  void withoutAUiNothingIsKeptAndAFailureToAttachIsNotThrown() {
    SparkSession spark = TestCluster.local(1, Map.of());
    try {
      Coordinator unwatched = DriverRuntime.of(spark.sparkContext()).coordinator();
      assertThat(unwatched).extracting("archive").isNull();
      assertThatCode(() -> DriverRuntime.showTab(spark.sparkContext(), unwatched))
          .doesNotThrowAnyException();
    } finally {
      spark.stop();
    }
  }
}
