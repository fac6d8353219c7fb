package io.sparkcollectives.cuda12;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.AccessTarget;
import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import io.sparkcollectives.internal.memory.cuda.JavaCppLibraries;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The library is compiled once, against the bindings for CUDA 13. */
class BindingsTest {
  @Test
  void theClasspathHasThoseForCuda12() {
    assertThat(JavaCppLibraries.cudaMajor()).isEqualTo(12);
  }

  @Test
  void theyHaveEveryMemberThatTheLibraryUses() {
    List<AccessTarget> used =
        new ClassFileImporter()
                .importPackages(
                    "io.sparkcollectives.internal.linalg",
                    "io.sparkcollectives.internal.memory.cuda",
                    "io.sparkcollectives.internal.transport.nccl")
                .stream()
                .flatMap(type -> type.getAccessesFromSelf().stream())
                .<AccessTarget>map(JavaAccess::getTarget)
                .filter(target -> target.getOwner().getName().startsWith("org.bytedeco."))
                .toList();

    assertThat(used).anyMatch(target -> target.getName().equals("ncclCommSplit"));
    assertThat(used).allMatch(target -> target.resolveMember().isPresent());
  }
}
