package io.sparkcollectives.internal.checkpoint;

import static java.lang.Long.parseLong;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.Optional;
import java.util.zip.CRC32C;

/**
 * The text of the file that makes a folder a whole checkpoint. docs/checkpoints.md has the format.
 */
final class Manifest {
  static final String FILE = "manifest";
  private static final int VERSION = 1;
  private static final String TITLE = "spark-collectives checkpoint, format ";

  private Manifest() {}

  static String write(Checkpoint checkpoint) {
    StringBuilder text = new StringBuilder(TITLE + VERSION + "\nstep " + checkpoint.step() + "\n");
    for (Checkpoint.RankValue rank : checkpoint.ranks()) {
      text.append("rank " + rank.bytes() + " " + Long.toHexString(rank.checksum()) + "\n");
    }
    return text + seal(text.toString()) + "\n";
  }

  private static String seal(String text) {
    CRC32C checksum = new CRC32C();
    checksum.update(text.getBytes(UTF_8));
    return "crc32c " + Long.toHexString(checksum.getValue());
  }

  /**
   * Returns nothing if the text is damaged.
   *
   * @throws IllegalStateException if a later release wrote it
   */
  static Optional<Checkpoint> read(String text, String folder) {
    // Every format ends in this checksum, which tells a later one from damage.
    List<String> lines = text.lines().toList();
    int last = lines.size() - 1;
    if (last < 1
        || !lines.get(last).equals(seal(String.join("\n", lines.subList(0, last)) + "\n"))) {
      return Optional.empty();
    }
    if (!lines.get(0).equals(TITLE + VERSION)) {
      throw new IllegalStateException(
          "%s is a \"%s\", and this release reads format %d. Upgrade, or use another checkpointDir."
              .formatted(folder, lines.get(0), VERSION));
    }
    List<Checkpoint.RankValue> ranks =
        lines.subList(2, last).stream()
            .map(line -> line.split(" ", -1))
            .map(rank -> new Checkpoint.RankValue(parseLong(rank[1]), parseLong(rank[2], 16)))
            .toList();
    long step = parseLong(lines.get(1).split(" ", -1)[1]);
    return Optional.of(new Checkpoint(step, ranks, -1, folder, false));
  }
}
