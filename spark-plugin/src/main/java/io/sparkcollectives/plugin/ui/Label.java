package io.sparkcollectives.plugin.ui;

import io.sparkcollectives.group.Texts;
import java.util.Properties;
import org.apache.spark.scheduler.SparkListenerStageSubmitted;
import org.apache.spark.ui.UIUtils;
import scala.Option;

/** What Spark says of a group's stage, as it is shown. */
record Label(String operator, String description, String submitted) {
  static final Label UNKNOWN = new Label("group", "", "");

  private static final int MAX_DESCRIPTION_CHARS = 200;

  static Label of(String operator, SparkListenerStageSubmitted event) {
    Properties job = event.properties();
    String description = job == null ? "" : job.getProperty("spark.job.description", "");
    Option<Object> time = event.stageInfo().submissionTime();
    return new Label(
        operator,
        Texts.cut(description, MAX_DESCRIPTION_CHARS),
        time.isDefined() ? UIUtils.formatDate((long) time.get()) : "");
  }
}
