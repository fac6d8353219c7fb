package spark_collectives.ml;

/** The estimator behind Python's class of this name. */
public final class PCA extends io.sparkcollectives.ml.PCA {
  private static final long serialVersionUID = 1L;

  public PCA(String uid) {
    super(uid);
  }
}
