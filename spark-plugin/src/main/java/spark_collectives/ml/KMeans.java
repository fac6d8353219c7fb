package spark_collectives.ml;

/** The estimator behind Python's class of this name. */
public final class KMeans extends io.sparkcollectives.ml.KMeans {
  private static final long serialVersionUID = 1L;

  public KMeans(String uid) {
    super(uid);
  }
}
