package io.sparkcollectives.group;

/** What a rank's own thread is doing. Its transfers may be pending meanwhile. */
enum Activity {
  JOINING("is joining"),
  LOADING("is loading its input"),
  RUNNING("is running its own code"),
  ENDING_STEP("has ended its withRecovery step"),
  COMMITTING("has returned");

  private final String text;

  Activity(String text) {
    this.text = text;
  }

  boolean isVote() {
    return this == ENDING_STEP || this == COMMITTING;
  }

  String describe() {
    return text;
  }
}
