package io.sparkcollectives.group;

import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a rank tells of one lane.
 *
 * @param finished how many of its calls have ended
 * @param marks by rising number; the last is the newest call
 */
record Trail(Lane lane, long finished, List<Mark> marks) {
  /**
   * The running hash after a call.
   *
   * @param call left out of routine reports
   */
  record Mark(long number, long hash, @Nullable Call call) {}

  long issued() {
    return marks.isEmpty() ? 0 : marks.get(marks.size() - 1).number();
  }

  /** Returns the lowest number at which both have a mark and the hashes differ, or else 0. */
  long firstConflictWith(Trail other) {
    int theirs = 0;
    for (Mark mark : marks) {
      while (theirs < other.marks.size() && other.marks.get(theirs).number() < mark.number()) {
        theirs++;
      }
      if (theirs < other.marks.size()
          && other.marks.get(theirs).number() == mark.number()
          && other.marks.get(theirs).hash() != mark.hash()) {
        return mark.number();
      }
    }
    return 0;
  }

  Optional<Call> callAt(long number) {
    return marks.stream().filter(mark -> mark.number() == number).findFirst().map(Mark::call);
  }
}
