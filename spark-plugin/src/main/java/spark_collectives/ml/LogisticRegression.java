package spark_collectives.ml;

/** The estimator behind Python's class of this name. */
public final class LogisticRegression extends io.sparkcollectives.ml.LogisticRegression {
  private static final long serialVersionUID = 1L;

  public LogisticRegression(String uid) {
    super(uid);
  }
}
