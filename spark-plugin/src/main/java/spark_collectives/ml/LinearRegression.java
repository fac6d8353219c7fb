package spark_collectives.ml;

/** The estimator behind Python's class of this name. */
public final class LinearRegression extends io.sparkcollectives.ml.LinearRegression {
  private static final long serialVersionUID = 1L;

  public LinearRegression(String uid) {
    super(uid);
  }
}
