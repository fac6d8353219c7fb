package io.sparkcollectives.internal.protocol;

import java.io.Serializable;

/** One attempt of one stage. A retry is another group. */
public record GroupId(int stage, int attempt) implements Serializable {
  @Override
  public String toString() {
    return "stage " + stage + " (attempt " + attempt + ")";
  }
}
