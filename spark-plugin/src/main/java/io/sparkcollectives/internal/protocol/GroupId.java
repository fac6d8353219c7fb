package io.sparkcollectives.internal.protocol;

import io.sparkcollectives.api.RankLostException;
import java.io.Serializable;

/** One attempt of one stage. A retry is another group. */
public record GroupId(int stage, int attempt) implements Serializable {
  /** Returns the error for a rank that calls the driver after its attempt's end. */
  public RankLostException endedError() {
    return new RankLostException("Spark has ended " + this + ".", null);
  }

  @Override
  public String toString() {
    return "stage " + stage + " (attempt " + attempt + ")";
  }
}
