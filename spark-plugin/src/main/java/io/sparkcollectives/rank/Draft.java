package io.sparkcollectives.rank;

import io.sparkcollectives.group.Call;
import io.sparkcollectives.group.Lane;
import io.sparkcollectives.group.Transfer;
import io.sparkcollectives.memory.Arena;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Span;
import io.sparkcollectives.transport.Team;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;

/** A transfer that is being put together, from one call or from the calls of a group. */
final class Draft {
  private final Rank rank;
  private final Team team;
  private final int copy;
  private final Transfer transfer = new Transfer();
  private final Loans loans;
  private final List<Call> collectives = new ArrayList<>(1);
  private final List<Operation> operations = new ArrayList<>(1);
  private final List<Operation.Message> sends = new ArrayList<>(0);
  private final List<Operation.Message> receives = new ArrayList<>(0);
  private boolean exchanges;

  Draft(Rank rank, Team team, int copy) {
    this.rank = rank;
    this.team = team;
    this.copy = copy;
    this.loans = new Loans(rank, transfer);
  }

  Team team() {
    return team;
  }

  boolean isFor(Team other, int otherCopy) {
    return team.id() == other.id() && copy == otherCopy;
  }

  Arena arena() {
    return rank.arena();
  }

  /** Returns about how large a result this rank could hold. */
  long room() {
    return rank.arena().available() / rank.ranksSharingDevice();
  }

  Transfer transfer() {
    return transfer;
  }

  Loans loans() {
    return loans;
  }

  void addCollective(Call call, Operation operation) {
    collectives.add(call);
    operations.add(operation);
  }

  /** Notes that the collective's data travels as messages between pairs of ranks. */
  void markAsExchange() {
    exchanges = true;
  }

  void addSend(int peer, Span data) {
    sends.add(new Operation.Message(peer, data));
  }

  void addReceive(int peer, Span data) {
    receives.add(new Operation.Message(peer, data));
  }

  /** Completes the transfer. If this throws, nothing has been recorded. */
  void seal() {
    List<Operation> all =
        sends.isEmpty() && receives.isEmpty() ? new ArrayList<>(1) : ownMessages();
    for (int i = 0; i < collectives.size(); i++) {
      Call call = collectives.get(i);
      claim(
          Lane.ofTeam(team.id()),
          collectives.size() == 1
              ? call
              : call.with("call " + (i + 1) + " of a group of " + collectives.size()));
    }
    int self = team.members()[team.rank()];
    for (Operation.Message send : sends) {
      claim(new Lane(team.id(), self, team.members()[send.peer()]), callOf("send", send));
    }
    for (Operation.Message from : receives) {
      claim(new Lane(team.id(), team.members()[from.peer()], self), callOf("recv", from));
    }
    if (!sends.isEmpty() || !receives.isEmpty()) {
      operations.add(new Operation.Exchange(team, sends, receives));
    }
    all.addAll(operations.size() > 1 ? List.of(new Operation.Fused(operations)) : operations);
    loans.surround(all);
    if (exchanges) {
      rank.ledger().countExchange(team);
    }
  }

  /** Equal splits share their lanes, so ranks must also agree on which of them a call is for. */
  private void claim(Lane lane, Call call) {
    transfer.claim(lane, copy == 1 ? call : call.with("on equal split " + copy));
  }

  private Call callOf(String name, Operation.Message message) {
    // Across such a collective, a message would be taken for part of it.
    long before = rank.ledger().exchanges(team);
    String detail = before == 0 ? "" : "after " + before + " of gather, scatter and allToAll";
    return new Call(name, message.data().type(), message.data().count(), null, Call.ANY, detail);
  }

  /** Takes out this rank's messages to itself, and returns them as copies. */
  private List<Operation> ownMessages() {
    List<Span> from = takeOwn(sends);
    List<Span> to = takeOwn(receives);
    if (from.size() != to.size()) {
      throw new IllegalArgumentException(
          "A rank can send to itself only with the matching recv in the same sendRecv or group.");
    }
    List<Operation> copies = new ArrayList<>();
    for (int i = 0; i < from.size(); i++) {
      Span source = from.get(i);
      Span target = to.get(i);
      if (source.type() != target.type() || source.count() != target.count()) {
        throw new IllegalArgumentException(
            "This rank sends itself %d %s, but receives %d %s. They must be equal."
                .formatted(source.count(), source.type(), target.count(), target.type()));
      }
      copies.add(copy(source, target));
    }
    return copies;
  }

  private List<Span> takeOwn(List<Operation.Message> messages) {
    Predicate<Operation.Message> isOwn = message -> message.peer() == team.rank();
    List<Span> own = messages.stream().filter(isOwn).map(Operation.Message::data).toList();
    messages.removeIf(isOwn);
    return own;
  }

  static Operation copy(Span source, Span target) {
    return new Operation.Copy(source.address(), target.address(), source.bytes());
  }
}
