package io.sparkcollectives.internal.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A rank's whole state, as it tells the coordinator.
 *
 * @param gpu empty if it has none, or none yet
 * @param serial grows with each heartbeat
 * @param epoch how often the rank knows the group to have been rebuilt
 * @param votesPassed the steps that it has seen pass; if it is voting, that is for the next one
 * @param inputProgress grows while its input yields something, and is 0 when it is reading none
 * @param connecting whether its oldest call, or its vote, must first connect to some of its peers
 * @param halted whether it has stopped accepting results in this epoch
 * @param unrecoverable whether it needs a transport that is gone, outside a step that could run
 *     again
 * @param bootstrapInfo set while it waits for the other ranks' bootstrap info
 * @param linkProbe set once it listens for a probe of the links
 * @param reports all that it has reported, or none if the coordinator is not yet due a change
 * @param stack where its training process was last seen, if that may be worth showing
 */
public record Heartbeat(
    GroupSpec spec,
    int rank,
    RankLocation location,
    String gpu,
    CallStats stats,
    long serial,
    int epoch,
    long votesPassed,
    RankActivity activity,
    long inputProgress,
    InputSize input,
    @Nullable PendingCall pending,
    boolean connecting,
    List<SequenceDigest> digests,
    List<CallRecord> recent,
    boolean halted,
    boolean unrecoverable,
    @Nullable RankFault fault,
    byte @Nullable [] bootstrapInfo,
    @Nullable LinkProbeReport linkProbe,
    List<ReportedSeries> reports,
    OutputLines output,
    String stack) {}
