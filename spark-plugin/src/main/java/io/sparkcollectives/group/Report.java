package io.sparkcollectives.group;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A rank's whole state, as it tells the coordinator.
 *
 * @param gpu empty if it has none, or none yet
 * @param serial grows with each report
 * @param epoch how often the rank knows the group to have been rebuilt
 * @param votesPassed as far as the rank knows; if it is voting, that is for the next one
 * @param halted whether it has stopped accepting results in this epoch
 * @param stranded whether it needs a transport that is gone, outside a step that could run again
 * @param card set while it waits for the other ranks' cards
 */
public record Report(
    Charter charter,
    int rank,
    Identity identity,
    String gpu,
    Usage usage,
    long serial,
    int epoch,
    long votesPassed,
    Activity activity,
    @Nullable Pending pending,
    List<Trail> trails,
    List<Entry> recent,
    boolean halted,
    boolean stranded,
    @Nullable Fault fault,
    byte @Nullable [] card) {}
