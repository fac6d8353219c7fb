package io.sparkcollectives.transport.tcp;

import io.sparkcollectives.transport.Hashing;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Span;
import io.sparkcollectives.transport.Team;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.LongSupplier;

/**
 * One operation on its way through its rounds.
 *
 * <p>Each team has one channel for collectives and one for exchanges, with connections of their
 * own, so that operations on different channels never see each other's bytes.
 */
final class Schedule {
  private final Team team;
  private final long channel;
  private final long tag;
  private final Iterator<Round> rounds;
  private int travelling;

  private Schedule(Team team, boolean isExchange, long tag, List<Round> rounds) {
    this.team = team;
    this.channel = Hashing.add(team.id(), isExchange ? 1 : 0);
    this.tag = tag;
    this.rounds = rounds.iterator();
  }

  static Schedule ofExchange(Operation.Exchange exchange) {
    Round round = new Round();
    exchange.sends().forEach(send -> round.send(send.peer(), send.data()));
    exchange.receives().forEach(receive -> round.receive(receive.peer(), receive.data(), null));
    return new Schedule(exchange.team(), true, 0, List.of(round));
  }

  static Schedule ofCollective(Operation operation, Arithmetic arithmetic, LongSupplier scratch) {
    Team team;
    long tag;
    Consumer<Algorithms> plan;
    if (operation instanceof Operation.AllReduce all) {
      team = all.team();
      tag = tag(1, all.data(), all.op().name().hashCode());
      plan = algorithms -> algorithms.allReduce(all.data(), all.op());
    } else if (operation instanceof Operation.Broadcast from) {
      team = from.team();
      tag = tag(2, from.data(), from.root());
      plan = algorithms -> algorithms.broadcast(from.data(), from.root());
    } else if (operation instanceof Operation.Reduce to) {
      team = to.team();
      tag = tag(3, to.data(), Hashing.add(to.op().name().hashCode(), to.root()));
      plan = algorithms -> algorithms.reduce(to.data(), to.op(), to.root(), scratch.getAsLong());
    } else if (operation instanceof Operation.AllGather gather) {
      team = gather.team();
      tag = tag(4, gather.data(), 0);
      plan = algorithms -> algorithms.allGather(gather.data(), gather.counts());
    } else {
      var parts = (Operation.ReduceScatter) operation;
      team = parts.team();
      tag = tag(5, parts.input(), parts.op().name().hashCode());
      plan =
          algorithms ->
              algorithms.reduceScatter(parts.input(), parts.output(), parts.counts(), parts.op());
    }
    Algorithms algorithms = new Algorithms(team, arithmetic);
    if (team.size() > 1 || operation instanceof Operation.ReduceScatter) {
      plan.accept(algorithms);
    }
    return new Schedule(team, false, tag, algorithms.rounds());
  }

  private static long tag(int kind, Span data, long detail) {
    return Hashing.of(kind, data.type().name().hashCode(), data.count(), detail);
  }

  /** Starts every round that can start now, and returns whether the last has ended. */
  boolean advance(Mesh mesh) {
    while (travelling == 0 && rounds.hasNext()) {
      Round round = rounds.next();
      round.preparation.run();
      travelling = round.sends.size() + round.receives.size();
      for (Round.Parcel send : round.sends) {
        linkTo(send, mesh).send(frameOf(send));
      }
      for (Round.Parcel receive : round.receives) {
        linkTo(receive, mesh).receive(frameOf(receive));
      }
    }
    return travelling == 0;
  }

  private Link linkTo(Round.Parcel parcel, Mesh mesh) {
    return mesh.link(team.members()[parcel.peer()], channel);
  }

  private Frame frameOf(Round.Parcel parcel) {
    return new Frame(tag, parcel.data(), parcel.combine(), () -> travelling--);
  }
}
