package io.sparkcollectives.testing;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * A fenced block of code in the README or the manual.
 *
 * @param page relative to the {@link #CHECKOUT}
 * @param line of the code's first line, from 1
 * @param language empty for a block that has none, such as a program's output
 */
public record Sample(String page, int line, String language, String code) {
  /** Tests run in their module's directory. */
  public static final Path CHECKOUT = Path.of("..");

  private static final Pattern BLOCK = Pattern.compile("(?ms)^ *``` *(\\w*)[^\n]*\n(.*?)^ *```");
  private static final Pattern WORD =
      Pattern.compile("#.*|[\n;|&]|(?:\"[^\"]*\"|'[^']*'|[^\\s;|&\"'])+");

  /** Returns the blocks of all pages, so that a new one is tested without being listed. */
  public static Stream<Sample> all() throws IOException {
    List<Sample> samples = new ArrayList<>(of("README.md"));
    try (Stream<Path> pages = Files.list(CHECKOUT.resolve("docs"))) {
      for (Path page : pages.filter(each -> each.toString().endsWith(".md")).sorted().toList()) {
        samples.addAll(of("docs/" + page.getFileName()));
      }
    }
    return samples.stream();
  }

  private static List<Sample> of(String page) throws IOException {
    return of(page, Files.readString(CHECKOUT.resolve(page)));
  }

  public static List<Sample> of(String page, String markdown) {
    return BLOCK
        .matcher(markdown)
        .results()
        .map(
            block -> {
              int line = 1 + (int) markdown.substring(0, block.start(2)).lines().count();
              return new Sample(page, line, block.group(1), block.group(2));
            })
        .toList();
  }

  public boolean isShell() {
    return language.equals("sh") || language.equals("bash");
  }

  /** Returns the words of each command of a shell block, without quotes and comments. */
  public List<List<String>> commands() {
    List<List<String>> commands = new ArrayList<>(List.of(new ArrayList<>()));
    for (MatchResult match : WORD.matcher(code.replace("\\\n", " ")).results().toList()) {
      String word = match.group();
      List<String> command = commands.get(commands.size() - 1);
      if (word.matches("#.*|[\n;|&]|\\d?>.*")) {
        commands.add(new ArrayList<>());
      } else if (!command.isEmpty() || !word.matches("(?s)\\w+=.*")) {
        command.add(word.replaceAll("[\"']", ""));
      }
    }
    return commands.stream().filter(command -> !command.isEmpty()).toList();
  }

  @Override
  public String toString() {
    return page + ":" + line;
  }
}
