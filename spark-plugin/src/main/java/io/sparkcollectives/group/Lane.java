package io.sparkcollectives.group;

import io.sparkcollectives.transport.Team;

/**
 * A sequence of calls on which some ranks must agree: a team's collectives, or the messages from
 * one rank to another. {@code from} and {@code to} are ranks in the whole group.
 */
public record Lane(long team, int from, int to) {
  /** The library's own calls, kept apart so that the user's are numbered from 1. */
  public static final Lane SETUP = new Lane(Team.WHOLE_GROUP, -2, -2);

  /** Stands for the coordinator's vote in the analysis of waits. No call is recorded on it. */
  static final Lane VOTE = new Lane(Team.WHOLE_GROUP, -3, -3);

  public static Lane ofTeam(long team) {
    return new Lane(team, -1, -1);
  }

  boolean isPair() {
    return from >= 0;
  }

  /** Names the call with the given number, counted from 1. */
  String describe(long number) {
    String split = team == Team.WHOLE_GROUP ? "" : " of split %04x".formatted(team >>> 48);
    if (isPair()) {
      return "message " + number + split + " from rank " + from + " to rank " + to;
    }
    return (equals(SETUP) ? "set-up step " : "operation ") + number + split;
  }
}
