package io.sparkcollectives.rank;

import io.sparkcollectives.group.Coordinator;
import io.sparkcollectives.group.Fault;
import io.sparkcollectives.group.GroupId;
import io.sparkcollectives.group.Verdict;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Logs what the coordinator decides. */
public class LoggingListener implements Coordinator.Listener {
  private static final Logger LOG = LoggerFactory.getLogger("io.sparkcollectives.Coordinator");

  @Override
  public void late(GroupId group, String warning) {
    LOG.warn("The ranks of {} are still waiting: {}", group, warning);
  }

  @Override
  public void recovering(GroupId group, Verdict verdict, String flightTable) {
    LOG.warn("Rebuilding the group of {} in place: {}\n{}", group, verdict.message(), flightTable);
  }

  @Override
  public void failed(GroupId group, Verdict verdict, @Nullable Fault fault, String flightTable) {
    LOG.warn("The group of {} failed: {}\n{}", group, verdict.message(), flightTable);
  }

  @Override
  public void silent(String executor) {
    LOG.warn("Executor {} is silent.", executor);
  }
}
