package io.sparkcollectives.testing;

import java.util.Comparator;
import org.junit.jupiter.api.ClassDescriptor;
import org.junit.jupiter.api.ClassOrderer;
import org.junit.jupiter.api.ClassOrdererContext;
import org.junit.jupiter.api.Tag;

/** Runs the contract tests in a row, so that their shared cluster starts only once. */
public final class SharedClusterFirst implements ClassOrderer {
  @Override
  public void orderClasses(ClassOrdererContext context) {
    context
        .getClassDescriptors()
        .sort(
            Comparator.comparing((ClassDescriptor test) -> !isContract(test))
                .thenComparing(test -> test.isAnnotated(StopsSharedCluster.class))
                .thenComparing(test -> test.getTestClass().getName()));
  }

  private static boolean isContract(ClassDescriptor test) {
    return test.findRepeatableAnnotations(Tag.class).stream()
        .anyMatch(tag -> tag.value().equals("contract"));
  }
}
