package io.sparkcollectives.internal.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The driver's side of a checkpoint directory, whose lease it holds. Ranks write their own files.
 */
final class CheckpointDirectory implements AutoCloseable {
  /** The random part keeps apart what two attempts write under one number. */
  private static final Pattern FOLDER = Pattern.compile("checkpoint-([0-9]{10})-[0-9a-f]{8}");

  private static final Logger LOG = LoggerFactory.getLogger(CheckpointDirectory.class);

  private final CheckpointLocation location;
  private final DirectoryLease lease;
  private long lastNumber;

  CheckpointDirectory(CheckpointLocation location, String job)
      throws IOException, InterruptedException {
    this.location = location;
    location.files().mkdirs(location.root());
    this.lease = new DirectoryLease(location, job);
  }

  /** Returns the folders' names, the newest first. Other files are the user's. */
  private List<String> folders() throws IOException {
    return Stream.of(location.files().listStatus(location.root()))
        .map(entry -> entry.getPath().getName())
        .filter(FOLDER.asMatchPredicate())
        .sorted(Comparator.reverseOrder())
        .toList();
  }

  private Path pathOf(String folder) {
    return new Path(location.root(), folder);
  }

  /**
   * Returns the checkpoints that have a sound manifest, the newest first.
   *
   * @throws IllegalStateException if one is of another number of ranks, or of a later format
   */
  List<Checkpoint> list(int ranks) throws IOException {
    List<Checkpoint> found = new ArrayList<>();
    for (String folder : folders()) {
      Matcher name = FOLDER.matcher(folder);
      lastNumber = Math.max(lastNumber, name.matches() ? Long.parseLong(name.group(1)) : 0);
      Path manifest = new Path(pathOf(folder), Manifest.FILE);
      if (location.files().exists(manifest)) {
        Manifest.read(location.readText(manifest), folder)
            .ifPresentOrElse(
                found::add, () -> LOG.warn("{} is damaged, and is skipped.", manifest));
      }
    }
    for (Checkpoint each : found) {
      if (each.ranks().size() != ranks) {
        throw new IllegalStateException(
            "%1$s holds a checkpoint of %2$d ranks, but this job has %3$d. Ask for ranks(%2$d), or use another checkpointDir."
                .formatted(location.path(), each.ranks().size(), ranks));
      }
    }
    return found;
  }

  String newFolder() {
    return String.format(
        Locale.ROOT, "checkpoint-%010d-%08x", ++lastNumber, ThreadLocalRandom.current().nextInt());
  }

  /** Makes a checkpoint whole, by one rename. */
  void commit(Checkpoint checkpoint) throws IOException {
    lease.checkHeld();
    Path folder = pathOf(requireNonNull(checkpoint.folder()));
    FileSystem files = location.files();
    if (!files.exists(folder) || files.listStatus(folder).length < checkpoint.ranks().size()) {
      throw new IllegalStateException(
          "The driver cannot see what the ranks wrote to %s. Use a file system that all hosts share."
              .formatted(folder));
    }
    Path draft = new Path(folder, Manifest.FILE + ".tmp");
    FSDataOutputStream out = files.create(draft, true);
    try {
      out.write(Manifest.write(checkpoint).getBytes(UTF_8));
    } finally {
      CheckpointLocation.closeDurably(out);
    }
    if (!files.rename(draft, new Path(folder, Manifest.FILE))) {
      throw new IOException("Cannot rename " + draft);
    }
  }

  void deleteAllBut(List<String> kept) {
    try {
      for (String folder : folders()) {
        if (!kept.contains(folder)) {
          // What a crash leaves of it is then no checkpoint.
          location.files().delete(new Path(pathOf(folder), Manifest.FILE), false);
          location.files().delete(pathOf(folder), true);
        }
      }
    } catch (IOException e) {
      LOG.warn("Cannot delete old checkpoints in {}: {}", location.path(), e.toString());
    }
  }

  @Override
  public void close() {
    try {
      lease.close();
    } catch (IOException e) {
      LOG.warn("The lease on {} is left to expire: {}", location.path(), e.toString());
    }
  }
}
