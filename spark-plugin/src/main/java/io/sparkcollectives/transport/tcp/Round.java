package io.sparkcollectives.transport.tcp;

import io.sparkcollectives.transport.Span;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One step of an algorithm: local work, then messages that all travel at once. */
final class Round {
  /**
   * Data for or from a rank of the team.
   *
   * @param combine how received data is merged into what is there, or null to overwrite it
   */
  record Parcel(int peer, Span data, @Nullable Combiner combine) {}

  final List<Parcel> sends = new ArrayList<>(1);
  final List<Parcel> receives = new ArrayList<>(1);
  Runnable preparation = () -> {};

  static Round after(Runnable preparation) {
    Round round = new Round();
    round.preparation = preparation;
    return round;
  }

  Round send(int peer, Span data) {
    if (data.count() > 0) {
      sends.add(new Parcel(peer, data, null));
    }
    return this;
  }

  Round receive(int peer, Span data, @Nullable Combiner combine) {
    if (data.count() > 0) {
      receives.add(new Parcel(peer, data, combine));
    }
    return this;
  }
}
