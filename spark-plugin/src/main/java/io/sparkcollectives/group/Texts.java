package io.sparkcollectives.group;

/** Keeps users' text to a size that may be sent and stored. */
public final class Texts {
  private Texts() {}

  public static String cut(String text, int limit) {
    return text.length() <= limit ? text : text.substring(0, limit) + "...";
  }
}
