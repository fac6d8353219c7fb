package io.sparkcollectives.internal.ml.linear;

import static io.sparkcollectives.internal.ml.linear.BreezeAdapters.values;
import static io.sparkcollectives.internal.ml.linear.BreezeAdapters.vector;

import breeze.linalg.DenseVector;
import breeze.linalg.DenseVector$;
import breeze.math.MutableFiniteCoordinateField;
import breeze.optimize.DiffFunction;
import breeze.optimize.FirstOrderMinimizer;
import breeze.optimize.FirstOrderMinimizer.State;
import breeze.optimize.LBFGS;
import breeze.optimize.LBFGSB;
import breeze.optimize.OWLQN;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import scala.collection.Iterator;

/** One of Breeze's quasi-Newton methods, set up as in MLlib, that can be saved and resumed. */
final class BreezeOptimizer {
  private static final int CORRECTIONS = 10;
  private static final int BOUNDED_SEARCH_STEPS = 64;
  private static final MutableFiniteCoordinateField<DenseVector<Object>, Object, Object> SPACE =
      DenseVector$.MODULE$.space_Double();

  private final FirstOrderMinimizer<DenseVector<Object>, DiffFunction<DenseVector<Object>>> method;

  private BreezeOptimizer(
      FirstOrderMinimizer<DenseVector<Object>, DiffFunction<DenseVector<Object>>> method) {
    this.method = method;
  }

  static BreezeOptimizer lbfgs(int maxIter, double tol) {
    return new BreezeOptimizer(new LBFGS<>(maxIter, CORRECTIONS, tol, SPACE));
  }

  /** Returns an optimizer that adds {@code l1[i] * |x[i]|} to its objective. */
  static BreezeOptimizer owlqn(int maxIter, double tol, double[] l1) {
    return new BreezeOptimizer(
        new OWLQN<Object, DenseVector<Object>>(
            maxIter, CORRECTIONS, i -> l1[(Integer) i], tol, SPACE));
  }

  static BreezeOptimizer lbfgsb(int maxIter, double tol, double[] lower, double[] upper) {
    return new BreezeOptimizer(
        new LBFGSB(
            vector(lower),
            vector(upper),
            maxIter,
            CORRECTIONS,
            tol,
            BOUNDED_SEARCH_STEPS,
            BOUNDED_SEARCH_STEPS));
  }

  Search start(Objective objective, double[] point) {
    DiffFunction<DenseVector<Object>> function = BreezeAdapters.function(objective);
    State<DenseVector<Object>, Object, Object> state = method.initialState(function, vector(point));
    return new Search(function, state, new ArrayList<>(List.of(state.adjustedValue())));
  }

  /** Returns a search that takes the very steps that the one which was saved would have taken. */
  @SuppressWarnings("unchecked")
  Search resume(Objective objective, byte[] saved) {
    try (ObjectInputStream in = new StateReader(saved)) {
      return new Search(
          BreezeAdapters.function(objective),
          (State<DenseVector<Object>, Object, Object>) in.readObject(),
          (List<Double>) in.readObject());
    } catch (IOException | ClassNotFoundException e) {
      throw new IllegalStateException("The optimizer's checkpoint cannot be read.", e);
    }
  }

  /** One run of the optimizer. */
  final class Search {
    private final Iterator<State<DenseVector<Object>, Object, Object>> states;
    private final List<Double> history;
    private State<DenseVector<Object>, Object, Object> state;

    /** Breeze remembers a failed line search outside its state, so such a state is never saved. */
    private State<DenseVector<Object>, Object, Object> savedState;

    private int savedHistory;

    private Search(
        DiffFunction<DenseVector<Object>> function,
        State<DenseVector<Object>, Object, Object> first,
        List<Double> history) {
      this.states = method.infiniteIterations(function, first);
      this.state = states.next();
      this.history = history;
      this.savedState = first;
      this.savedHistory = history.size();
    }

    boolean hasEnded() {
      return method.convergenceCheck().apply(state, state.convergenceInfo()).isDefined();
    }

    void iterate() {
      state = states.next();
      history.add(state.adjustedValue());
      if (state.iter() > savedState.iter()) {
        savedState = state;
        savedHistory = history.size();
      }
    }

    int iteration() {
      return history.size() - 1;
    }

    /** Returns the objective at {@link #point}, with its L1 penalty. */
    double value() {
      return state.adjustedValue();
    }

    double[] point() {
      return values(state.x());
    }

    double[] history() {
      return history.stream().mapToDouble(Double::doubleValue).toArray();
    }

    /** Returns the state after the last good iteration. The objective may call this. */
    byte[] save() {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      try (ObjectOutputStream out = new StateWriter(bytes)) {
        out.writeObject(savedState);
        out.writeObject(new ArrayList<>(history.subList(0, savedHistory)));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      return bytes.toByteArray();
    }
  }

  /** Stands for what Breeze's state refers to, but cannot serialize. */
  private enum Placeholder {
    VECTOR_SPACE,
    METHOD
  }

  private final class StateWriter extends ObjectOutputStream {
    StateWriter(ByteArrayOutputStream bytes) throws IOException {
      super(bytes);
      enableReplaceObject(true);
    }

    @Override
    @SuppressWarnings("ReferenceEquality")
    protected Object replaceObject(Object object) {
      if (object == SPACE) {
        return Placeholder.VECTOR_SPACE;
      }
      return object == method ? Placeholder.METHOD : object;
    }
  }

  private final class StateReader extends ObjectInputStream {
    StateReader(byte[] bytes) throws IOException {
      super(new ByteArrayInputStream(bytes));
      enableResolveObject(true);
    }

    @Override
    protected Object resolveObject(Object object) {
      if (object == Placeholder.VECTOR_SPACE) {
        return SPACE;
      }
      return object == Placeholder.METHOD ? method : object;
    }
  }
}
