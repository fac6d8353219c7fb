package io.sparkcollectives.internal.executor;

import io.sparkcollectives.internal.protocol.GroupId;
import io.sparkcollectives.internal.protocol.RankLocation;
import java.io.Serializable;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** What a gang-scheduled task asks of the driver. */
public interface GangAdmission {
  String ENDPOINT = "CollectivesGangs";

  /** What becomes of a task. */
  enum Decision {
    RUN,
    /** It is a twin, or its group may not hold slots now. */
    GIVE_SLOT_BACK,
    /** Spark has started it again alone, after its group had formed. */
    RETRY_STAGE
  }

  /**
   * The answer to a task.
   *
   * @param places where each rank runs
   * @param shuffle the ID of the shuffle that the stage writes, or -1
   */
  record Verdict(Decision decision, List<RankLocation> places, int shuffle)
      implements Serializable {
    public static final Verdict GIVE_SLOT_BACK =
        new Verdict(Decision.GIVE_SLOT_BACK, List.of(), -1);
  }

  /** Answers once all of the group's tasks run, or this one must end. */
  CompletableFuture<Verdict> join(GroupId group, long task);

  CompletableFuture<List<String>> allGather(GroupId group, int rank, String message);
}
