package io.sparkcollectives.internal.ml.linear;

import static java.lang.invoke.MethodType.methodType;

import breeze.linalg.DenseVector;
import breeze.linalg.DenseVector$;
import breeze.optimize.CachedDiffFunction;
import breeze.optimize.DiffFunction;
import java.lang.invoke.LambdaConversionException;
import java.lang.invoke.LambdaMetafactory;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.Function;
import scala.Tuple2;
import scala.reflect.ClassTag;

/** Converts to and from Breeze's types. */
final class BreezeAdapters {
  private static final MethodHandle TO_DIFF_FUNCTION = diffFunctionFactory();

  private BreezeAdapters() {}

  /** Returns Breeze's class for doubles, whose operators do not box. It shares the array. */
  static DenseVector<Object> vector(double[] values) {
    return DenseVector$.MODULE$.apply$mDc$sp(values);
  }

  static double[] values(DenseVector<Object> vector) {
    return vector.toArray$mcD$sp(ClassTag.Double());
  }

  /** Returns a function that does not evaluate the same point twice in a row. */
  @SuppressWarnings("unchecked")
  static DiffFunction<DenseVector<Object>> function(Objective objective) {
    Function<DenseVector<Object>, Tuple2<Object, DenseVector<Object>>> calculate =
        point -> {
          Objective.Evaluation evaluation = objective.at(values(point));
          return new Tuple2<>(evaluation.value(), vector(evaluation.gradient()));
        };
    try {
      return new CachedDiffFunction<>(
          (DiffFunction<DenseVector<Object>>) TO_DIFF_FUNCTION.invoke(calculate),
          DenseVector$.MODULE$.canCopyDenseVector(ClassTag.Double()));
    } catch (Throwable e) {
      throw new LinkageError("Cannot make a function for Breeze.", e);
    }
  }

  /**
   * Java source cannot implement DiffFunction, which has two methods that differ only in their
   * return types. So this has the JVM make the lambda that javac refuses. It has only {@code
   * calculate}, and the cache in front of it calls nothing else.
   */
  private static MethodHandle diffFunctionFactory() {
    MethodHandles.Lookup lookup = MethodHandles.lookup();
    MethodType calculate = methodType(Tuple2.class, Object.class);
    try {
      return LambdaMetafactory.metafactory(
              lookup,
              "calculate",
              methodType(DiffFunction.class, Function.class),
              calculate,
              lookup.findVirtual(Function.class, "apply", calculate.erase()),
              calculate)
          .getTarget();
    } catch (ReflectiveOperationException | LambdaConversionException e) {
      throw new LinkageError("Cannot make a function for Breeze.", e);
    }
  }
}
