package io.sparkcollectives.internal.reduce;

import java.util.Map;
import java.util.Optional;

/** What a GPU has made of some rows of an operand: its statistics, and moments if it needs them. */
public record BatchTotals(Map<RunningTotalKind, long[]> statistics, Optional<Moments> moments) {}
