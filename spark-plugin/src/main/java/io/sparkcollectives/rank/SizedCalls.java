package io.sparkcollectives.rank;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.CollectiveException;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.group.Call;
import io.sparkcollectives.memory.Bytes;
import io.sparkcollectives.memory.NativeBuffer;
import io.sparkcollectives.transport.Operation;
import io.sparkcollectives.transport.Span;
import io.sparkcollectives.transport.Team;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Plans the calls whose sizes travel first. Their results are allocated between the two phases. */
final class SizedCalls {
  private static final int MAX_SIZES_SHOWN = 8;
  private static final List<ElementType> TYPES = List.of(ElementType.values());

  private SizedCalls() {}

  static Supplier<Parts> allGather(Draft draft, String name, Buffer buffer) {
    Team team = draft.team();
    Span own = draft.loans().read(buffer);
    Headers headers =
        Headers.allGather(draft, callOf(name, own, Call.ANY), own.count(), draft.room());
    return inSecondPhase(
        draft,
        operations -> {
          long[] counts = headers.column(0);
          long[] free = headers.column(1);
          for (int rank = 0; rank < team.size(); rank++) {
            checkRoom(name, own.type(), counts, rank, free[rank]);
          }
          RankParts parts = new RankParts(draft.arena(), own.type(), counts);
          operations.add(Draft.copy(own, parts.spans().get(team.rank())));
          operations.add(new Operation.AllGather(team, parts.span(), counts));
          return parts;
        });
  }

  static Supplier<Parts> gather(Draft draft, Buffer buffer, int root) {
    Team team = draft.team();
    Arguments.checkRank("root", root, team);
    Span own = draft.loans().read(buffer);
    Headers headers =
        Headers.allGather(draft, callOf("gather", own, root), own.count(), draft.room());
    draft.markAsExchange();
    return inSecondPhase(
        draft,
        operations -> {
          long[] counts = headers.column(0);
          checkRoom("gather", own.type(), counts, root, headers.get(root)[1]);
          boolean isRoot = team.rank() == root;
          RankParts parts =
              new RankParts(draft.arena(), own.type(), isRoot ? counts : new long[team.size()]);
          List<Span> targets = parts.spans();
          operations.addAll(
              exchange(team, peer -> peer == root ? own : own.slice(0, 0), targets::get));
          return parts;
        });
  }

  static Supplier<Buffer> scatter(
      Draft draft, @Nullable Buffer buffer, long @Nullable [] counts, int root) {
    Team team = draft.team();
    Arguments.checkRank("root", root, team);
    long[] sharesAndType = new long[team.size() + 1];
    List<Span> sources = new ArrayList<>();
    if (team.rank() == root) {
      if (buffer == null) {
        throw new IllegalArgumentException("The root of scatter must pass a buffer.");
      }
      long[] shares = Arguments.shares(counts, buffer, team);
      sources.addAll(draft.loans().read(buffer).parts(shares));
      System.arraycopy(shares, 0, sharesAndType, 0, shares.length);
      sharesAndType[team.size()] = TYPES.indexOf(buffer.type());
    }
    Headers headers = Headers.broadcast(draft, fromRoot("scatter", root), sharesAndType);
    draft.markAsExchange();
    return inSecondPhase(
        draft,
        operations -> {
          long[] row = headers.get(0);
          NativeBuffer result =
              draft.arena().allocate(TYPES.get((int) row[team.size()]), row[team.rank()]);
          Span own = Loans.spanOf(result);
          Span none = own.slice(0, 0);
          operations.addAll(
              exchange(
                  team,
                  peer -> sources.isEmpty() ? none : sources.get(peer),
                  peer -> peer == root ? own : none));
          return result;
        });
  }

  static Supplier<Parts> allToAll(Draft draft, Buffer buffer, long @Nullable [] counts) {
    Team team = draft.team();
    long[] shares = Arguments.shares(counts, buffer, team);
    Span own = draft.loans().read(buffer);
    Call call = callOf("allToAll", own, Call.ANY);
    Headers outgoing = new Headers(draft, call, team.size(), 1);
    Headers incoming = new Headers(draft, call, team.size(), 1);
    for (int peer = 0; peer < team.size(); peer++) {
      (peer == team.rank() ? incoming : outgoing).put(peer, shares[peer]);
    }
    draft.addCollective(call, betweenOthers(team, outgoing::row, incoming::row));
    draft.markAsExchange();
    return inSecondPhase(
        draft,
        operations -> {
          RankParts parts = new RankParts(draft.arena(), own.type(), incoming.column(0));
          operations.addAll(exchange(team, own.parts(shares)::get, parts.spans()::get));
          return parts;
        });
  }

  /** Broadcasts bytes whose number only the root knows. */
  static Supplier<Buffer> broadcastBytes(Draft draft, String name, byte[] bytes, int root) {
    Team team = draft.team();
    Span own = draft.loans().read(Buffer.wrap(bytes));
    Headers headers = Headers.broadcast(draft, fromRoot(name, root), bytes.length);
    return inSecondPhase(
        draft,
        operations -> {
          NativeBuffer result = draft.arena().allocate(own.type(), headers.get(0)[0]);
          if (team.rank() == root) {
            operations.add(Draft.copy(own, Loans.spanOf(result)));
          }
          operations.add(new Operation.Broadcast(team, Loans.spanOf(result), root));
          return result;
        });
  }

  /** Has {@code plan} list the second phase's operations, and returns the way to its result. */
  static <T> Supplier<T> inSecondPhase(Draft draft, Function<List<Operation>, T> plan) {
    AtomicReference<@Nullable T> result = new AtomicReference<>();
    draft
        .transfer()
        .then(
            () -> {
              List<Operation> operations = new ArrayList<>();
              result.set(plan.apply(operations));
              return operations;
            });
    return () -> requireNonNull(result.get());
  }

  private static List<Operation> exchange(Team team, IntFunction<Span> to, IntFunction<Span> from) {
    return List.of(
        Draft.copy(to.apply(team.rank()), from.apply(team.rank())), betweenOthers(team, to, from));
  }

  private static Operation betweenOthers(Team team, IntFunction<Span> to, IntFunction<Span> from) {
    return new Operation.Exchange(team, messages(team, to), messages(team, from));
  }

  private static List<Operation.Message> messages(Team team, IntFunction<Span> dataOf) {
    return IntStream.range(0, team.size())
        .filter(peer -> peer != team.rank())
        .mapToObj(peer -> new Operation.Message(peer, dataOf.apply(peer)))
        .toList();
  }

  /** Every rank has the same figures, so all refuse together, before any data moves. */
  private static void checkRoom(String name, ElementType type, long[] counts, int rank, long free) {
    long needed = LongStream.of(counts).sum() * type.bytes();
    if (needed > free) {
      String sizes =
          LongStream.of(counts)
              .limit(MAX_SIZES_SHOWN)
              .mapToObj(count -> Bytes.format(count * type.bytes()))
              .collect(joining(" + ", "", counts.length > MAX_SIZES_SHOWN ? " + ..." : ""));
      throw new CollectiveException(
          "%s needs %s (%s), but rank %d has only %s free. Gather less at a time."
              .formatted(name, Bytes.format(needed), sizes, rank, Bytes.format(free)));
    }
  }

  private static Call callOf(String name, Span own, int root) {
    return new Call(name, own.type(), Call.ANY, null, root, "");
  }

  private static Call fromRoot(String name, int root) {
    return new Call(name, null, Call.ANY, null, root, "");
  }
}
