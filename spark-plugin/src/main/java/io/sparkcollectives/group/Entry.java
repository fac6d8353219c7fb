package io.sparkcollectives.group;

/** A call, and its place on its lane. */
record Entry(Lane lane, long number, Call call) {
  @Override
  public String toString() {
    return lane.describe(number) + ", " + call;
  }
}
