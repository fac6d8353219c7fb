package io.sparkcollectives.internal.ui;

import io.sparkcollectives.internal.coordinator.Coordinator;
import io.sparkcollectives.internal.protocol.GroupId;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.ui.SparkUI;
import scala.collection.JavaConverters;

/** Puts the tab into a driver's UI. */
public final class CollectivesTab {
  static final String PREFIX = "collectives";
  static final String GROUP_PAGE = PREFIX + "/group";

  private CollectivesTab() {}

  @SuppressWarnings("deprecation") // JavaConverters is what Scala 2.12 and 2.13 share.
  private static Map<String, String> logsOf(SparkContext context, String executor) {
    try {
      return JavaConverters.mapAsJavaMap(
          context.statusStore().executorSummary(executor).executorLogs());
    } catch (NoSuchElementException e) {
      return Map.of();
    }
  }

  /**
   * Adds the pages, and starts to keep their history.
   *
   * @param operatorOf names a stage's operator, if the stage carries a group
   */
  public static void attach(
      SparkContext context,
      Coordinator coordinator,
      Function<StageInfo, Optional<String>> operatorOf)
      throws ReflectiveOperationException {
    SparkUI ui = context.ui().get();
    GroupHistory history = new GroupHistory(coordinator::liveGroups);
    boolean threadDumps = context.conf().getBoolean("spark.ui.threadDumpsEnabled", true);
    Function<PageRequest, PageLinks> links =
        request ->
            new PageLinks(request.root(), threadDumps, executor -> logsOf(context, executor));
    SparkPages pages = new SparkPages(ui, PREFIX);
    pages.serve(PREFIX, request -> new GroupsPage(history, links.apply(request)).render());
    pages.serve(
        GROUP_PAGE, request -> new GroupPage(history, links.apply(request)).render(request));
    pages.showTab();

    coordinator.archiveTo(history::add);
    context
        .listenerBus()
        .addToStatusQueue(
            new SparkListener() {
              @Override
              public void onStageSubmitted(SparkListenerStageSubmitted event) {
                StageInfo stage = event.stageInfo();
                operatorOf
                    .apply(stage)
                    .ifPresent(
                        operator ->
                            history.label(
                                new GroupId(stage.stageId(), stage.attemptNumber()),
                                StageLabel.of(operator, event)));
              }
            });
  }
}
