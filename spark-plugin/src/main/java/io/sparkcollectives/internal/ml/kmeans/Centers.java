package io.sparkcollectives.internal.ml.kmeans;

import io.sparkcollectives.internal.linalg.Blas;
import io.sparkcollectives.internal.linalg.Doubles;

/** Points on the device, one after the other, and the squared length of each. */
record Centers(Doubles values, Doubles squaredNorms) implements AutoCloseable {
  static Centers upload(Blas blas, double[][] points) {
    int width = points[0].length;
    Centers centers =
        new Centers(blas.allocate((long) points.length * width), blas.allocate(points.length));
    double[] all = new double[centers.values.length()];
    double[] norms = new double[points.length];
    for (int i = 0; i < points.length; i++) {
      System.arraycopy(points[i], 0, all, i * width, width);
      norms[i] = squaredNorm(points[i]);
    }
    centers.values.set(all);
    centers.squaredNorms.set(norms);
    return centers;
  }

  static double squaredNorm(double[] point) {
    double sum = 0;
    for (double coordinate : point) {
      sum += coordinate * coordinate;
    }
    return sum;
  }

  int count() {
    return squaredNorms.length();
  }

  Centers slice(int first, int count) {
    int width = values.length() / count();
    return new Centers(
        values.slice(first * width, count * width), squaredNorms.slice(first, count));
  }

  @Override
  public void close() {
    values.close();
    squaredNorms.close();
  }
}
