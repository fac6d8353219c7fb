package io.sparkcollectives.manual;

import io.sparkcollectives.internal.conf.Settings;
import io.sparkcollectives.testing.Sample;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds what a sample names of ours that does not exist: paths, jars, classes and settings. */
final class UnknownNames {
  private static final Pattern PATH =
      Pattern.compile(
          "(?<![\\w./$}:-])(?:\\./)?((?:barrier-examples|spark-plugin|python|docs|\\.ci)/[\\w./-]*)");
  private static final Pattern JAR =
      Pattern.compile("(?<![\\w-])(?:spark-collectives|barrier-examples|cudf)[_-][\\w.-]*\\.jar");
  private static final Pattern CLASS =
      Pattern.compile("io\\.sparkcollectives(?:\\.[a-z]+)*\\.[A-Z]\\w*");
  private static final Pattern SETTING =
      Pattern.compile("(?<![\\w.])(spark\\.collectives\\.[\\w.]*\\w)(?:=([a-z\\d][\\w.]*))?");

  private UnknownNames() {}

  static List<String> problems(String code) throws IOException {
    List<String> problems = new ArrayList<>();
    for (MatchResult path : PATH.matcher(code).results().toList()) {
      // What a build makes need not be there yet.
      String source = path.group(1).replaceFirst("/(target|\\.venv)\\b.*", "");
      if (!Files.exists(Sample.CHECKOUT.resolve(source))) {
        problems.add("There is no file " + source);
      }
    }
    for (MatchResult jar : JAR.matcher(code).results().toList()) {
      if (!jar.group().matches(jars())) {
        problems.add("The build has no jar " + jar.group());
      }
    }
    for (MatchResult type : CLASS.matcher(code).results().toList()) {
      if (sourceOf(type.group()).isEmpty()) {
        problems.add("There is no class " + type.group());
      }
    }
    for (MatchResult setting : SETTING.matcher(code).results().toList()) {
      problemOfSetting(setting.group(1), setting.group(2)).ifPresent(problems::add);
    }
    return problems;
  }

  static Optional<Path> sourceOf(String className) {
    return Stream.of("spark-plugin/src/main", "spark-plugin/src/test", "barrier-examples/src/main")
        .map(sources -> sources + "/java/" + className.replace('.', '/') + ".java")
        .map(Sample.CHECKOUT::resolve)
        .filter(Files::exists)
        .findFirst();
  }

  /** Returns the first value of an element in the root POM. */
  private static String fromPom(String element) throws IOException {
    String pom = Files.readString(Sample.CHECKOUT.resolve("pom.xml"));
    return pom.split("</?" + Pattern.quote(element) + ">", 3)[1];
  }

  private static String jars() throws IOException {
    return "(spark-collectives(-cuda12)?_2\\.1[23](-%1$s)?(-bundle|-sources|-javadoc|-tests)?|barrier-examples-%1$s|cudf-%2$s-cuda1[23])\\.jar"
        .formatted(Pattern.quote(fromPom("version")), Pattern.quote(fromPom("cudf.version")));
  }

  /** Asks the plugin's own parser. Where the value is not spelled out, only the key counts. */
  private static Optional<String> problemOfSetting(String key, @Nullable String value) {
    try {
      Settings.read(Map.of(key, String.valueOf(value)), Map.of());
      return Optional.empty();
    } catch (IllegalArgumentException e) {
      return Optional.of(e.getMessage())
          .filter(message -> value != null || message.contains("is not a setting"));
    }
  }
}
