package io.sparkcollectives.ml;

import org.apache.spark.ml.param.IntParam;
import org.apache.spark.ml.param.ParamValidators;

/** The one Param that these estimators add to MLlib's. */
public interface HasRanks {
  /** Returns the estimator's identifier. */
  String uid();

  /** Returns the Param for the number of ranks. Without it there is one a GPU, or a task slot. */
  default IntParam ranks() {
    // MLlib's constructors ask for all Params, before a subclass has its fields. Copies are equal.
    return new IntParam(
        uid(),
        "ranks",
        "the number of ranks (>= 1); by default one a GPU, or a task slot where there are none",
        ParamValidators.gtEq(1));
  }
}
