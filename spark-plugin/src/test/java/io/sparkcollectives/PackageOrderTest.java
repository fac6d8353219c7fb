package io.sparkcollectives;

import static com.tngtech.archunit.base.DescribedPredicate.not;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.core.domain.JavaClass.Predicates.simpleName;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Holds the library to its layers, and each outside library to the packages that wrap it. */
class PackageOrderTest {
  private static final String ROOT = "io.sparkcollectives";

  /**
   * Each package may import only those before it. Names are under {@code internal}, but for those
   * that begin with a slash, which do not include their sub-packages.
   */
  private static final List<String> ORDER =
      List.of(
          "/api",
          "common",
          "memory",
          "transport",
          "protocol",
          "coordinator",
          "session",
          "comm",
          "columnar",
          "storage",
          "reduce",
          "accelerator",
          "cudf",
          "/cudf",
          "shard",
          "conf",
          "network",
          "rpc",
          "checkpoint",
          "executor",
          "scheduling",
          "ui",
          "driver",
          "python",
          "torch",
          "sql",
          "/",
          "linalg",
          "ml",
          "/ml",
          "/internal",
          "connect",
          "doctor",
          "bench",
          "/tools");

  static final JavaClasses LIBRARY =
      new ClassFileImporter()
          .withImportOption(location -> !location.contains("/test-classes/"))
          .importPackages(ROOT);

  private static String[] packages(List<String> names) {
    return names.stream()
        .map(
            name ->
                name.startsWith("/")
                    ? (ROOT + name).replaceAll("/$", "").replace('/', '.')
                    : ROOT + ".internal." + name + "..")
        .toArray(String[]::new);
  }

  private static String[] packages(String... names) {
    return packages(List.of(names));
  }

  private static void onlyTheseMayImport(String library, String... names) {
    noClasses()
        .that()
        .resideOutsideOfPackages(packages(names))
        .should()
        .dependOnClassesThat()
        .resideInAPackage(library)
        .check(LIBRARY);
  }

  private static void mayImportOfSparkOnly(String[] importers, String... allowed) {
    noClasses()
        .that()
        .resideInAnyPackage(importers)
        .should()
        .dependOnClassesThat(
            resideInAPackage("org.apache.spark..").and(not(resideInAnyPackage(allowed))))
        .check(LIBRARY);
  }

  @Test
  void everyPackageHasAPlaceInTheOrder() {
    classes().should().resideInAnyPackage(packages(ORDER)).check(LIBRARY);
  }

  @Test
  void packagesImportOnlyEarlierOnes() {
    for (int i = 1; i < ORDER.size(); i++) {
      noClasses()
          .that()
          .resideInAnyPackage(packages(ORDER.subList(0, i)))
          .should()
          .dependOnClassesThat()
          .resideInAnyPackage(packages(ORDER.get(i)))
          .check(LIBRARY);
    }
  }

  @Test
  void nativeLibrariesStayBehindTheirWrappers() {
    noClasses()
        .that()
        .haveNameNotMatching(
            ".*\\.(CuBlas|CudaKernel|JavaCppCuda|JavaCppLibraries|JavaCppNccl|UnownedPointer)(\\$.*)?")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("org.bytedeco..")
        .check(LIBRARY);
    onlyTheseMayImport("ai.rapids..", "accelerator", "cudf", "/cudf");
  }

  @Test
  void onlyTheEstimatorsNeedMllib() {
    onlyTheseMayImport("org.apache.spark.ml..", "ml", "/ml");
    onlyTheseMayImport("org.apache.spark.mllib..", "ml", "/ml");
    onlyTheseMayImport("breeze..", "ml");
    onlyTheseMayImport("dev.ludovic.netlib..", "linalg", "ml");
  }

  @Test
  void theApiUsesOnlyThePublicTypesOfSparkSql() {
    mayImportOfSparkOnly(packages("/api"), "org.apache.spark.sql", "org.apache.spark.sql.types");
  }

  @Test
  void buffersMoveWithoutSpark() {
    mayImportOfSparkOnly(
        packages("common", "memory", "transport", "protocol", "coordinator", "session", "comm"));
  }

  @Test
  void supervisionDoesNotKnowWhatCarriesTheData() {
    noClasses()
        .that()
        .resideInAnyPackage(packages("protocol", "coordinator", "session"))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(packages("transport", "memory"))
        .check(LIBRARY);
  }

  @Test
  void noTwoClassesShareASimpleName() {
    assertThat(
            LIBRARY.stream().map(JavaClass::getSimpleName).filter(name -> name.matches("[A-Z].*")))
        .doesNotHaveDuplicates();
  }

  @Test
  void ranksUseOnlyTheRowAndVectorTypesOfSpark() {
    mayImportOfSparkOnly(
        packages("columnar", "storage", "reduce", "cudf", "/cudf", "shard"),
        "org.apache.spark.sql",
        "org.apache.spark.sql.types",
        "org.apache.spark.sql.vectorized",
        "org.apache.spark.sql.execution.vectorized",
        "org.apache.spark.sql.execution.columnar",
        "org.apache.spark.sql.catalyst",
        "org.apache.spark.sql.catalyst.expressions..",
        "org.apache.spark.sql.catalyst.util",
        "org.apache.spark.unsafe..");
  }

  @Test
  void onlyTheTabKnowsSparksWebUi() {
    noClasses()
        .that()
        .resideOutsideOfPackages(packages("ui"))
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("org.apache.spark.ui..", "scala.xml..", "..servlet..")
        .check(LIBRARY);
  }

  @Test
  void onlySqlAndConnectKnowQueryPlans() {
    onlyTheseMayImport("org.apache.spark.sql.catalyst.plans..", "sql", "connect");
    // Spark keeps its writer of Arrow columns there too, its vectors, and its cache's decoders.
    noClasses()
        .that()
        .resideOutsideOfPackages(packages("sql", "connect"))
        .should()
        .dependOnClassesThat(
            resideInAPackage("org.apache.spark.sql.execution..")
                .and(not(resideInAPackage("org.apache.spark.sql.execution.arrow")))
                .and(not(resideInAPackage("org.apache.spark.sql.execution.vectorized")))
                .and(not(simpleName("ColumnAccessor"))))
        .check(LIBRARY);
  }
}
