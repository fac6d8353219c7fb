package io.sparkcollectives.plugin.ui;

import io.sparkcollectives.group.GroupId;
import io.sparkcollectives.group.GroupStatus;
import io.sparkcollectives.group.Identity;
import io.sparkcollectives.group.Incident;
import io.sparkcollectives.group.RankStatus;
import io.sparkcollectives.group.Usage;
import io.sparkcollectives.memory.Bytes;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One group: who holds it up, what went wrong, and its ranks. */
record GroupPage(History history, Links links) {

  Page render(Visit visit) {
    GroupId id = new GroupId(visit.number("stage", 0), visit.number("attempt", 0));
    Html body =
        history
            .groups()
            .find(id)
            .map(
                group ->
                    Html.of(
                        summary(group),
                        findings(group),
                        failure(group),
                        new RankTable(group, links, visit).render(),
                        recoveries(group)))
            .orElseGet(
                () ->
                    Html.tag(
                        "p",
                        "This stage has formed no group, or its group is no longer among the ",
                        Html.link(links.groups(), "recent ones"),
                        "."));
    return new Page("Group of " + id, body);
  }

  private Html summary(GroupStatus group) {
    Label label = history.labelOf(group.id());
    Usage usage = group.usage();
    return Html.styled(
        "ul",
        "list-unstyled",
        fact(
            "Stage",
            Html.link(links.stage(group.id()), group.id().stage()),
            ", ",
            label.operator(),
            " ",
            Formats.note(label.description())),
        fact("State", Formats.state(group.state())),
        fact("Duration", Formats.time(group.nanos())),
        fact(
            "All ranks together",
            Formats.count(usage.operations()),
            " operations, ",
            Bytes.format(usage.bytes()),
            " of data, ",
            Formats.time(usage.waitNanos()),
            " of waiting"));
  }

  private static Html fact(String name, Object... value) {
    return Html.tag("li", Html.tag("strong", name + ": "), Html.of(value));
  }

  private Html findings(GroupStatus group) {
    List<Html> lines = new ArrayList<>();
    for (Mark mark : Mark.values()) {
      List<RankStatus> ranks = mark.bearers(group);
      ranks.stream().limit(Mark.MAX_RANKS_NAMED).forEach(rank -> lines.add(finding(mark, rank)));
      if (ranks.size() > Mark.MAX_RANKS_NAMED) {
        lines.add(
            Html.tag(
                "li",
                mark.badge(),
                "and ",
                Formats.count(ranks.size() - Mark.MAX_RANKS_NAMED),
                " more"));
      }
    }
    if (lines.isEmpty() && group.failure() == null) {
      lines.add(Html.tag("li", Formats.note("No rank stands out as slow.")));
    }
    return Html.element("ul", Map.of("id", "findings", "class", "list-unstyled"), lines);
  }

  private Html finding(Mark mark, RankStatus rank) {
    Identity identity = rank.identity();
    String name = identity == null ? "rank " + rank.rank() : identity.describe(rank.rank());
    Html sentence = Html.of(mark.badge(), name, " ", mark.story(rank), ".");
    if (mark != Mark.AWAITED) {
      return Html.tag("li", sentence);
    }
    Html threads =
        identity != null && links.threadDumps()
            ? Html.link(links.threadDump(identity.executor()), "Thread dump")
            : Html.NOTHING;
    return Html.tag("li", sentence, " It ", rank.doing(), ". ", threads);
  }

  private static Html failure(GroupStatus group) {
    Incident failure = group.failure();
    if (failure == null) {
      return Html.NOTHING;
    }
    return Html.of(
        Formats.heading("Verdict: " + Formats.words(failure.kind())),
        Html.styled("p", "coll-text", failure.message()),
        failure.trace().isEmpty() ? Html.NOTHING : folded("Stack trace", failure.trace()),
        Formats.heading("Flight record"),
        Html.tag("pre", failure.flightTable()));
  }

  private static Html recoveries(GroupStatus group) {
    List<Incident> kept = group.recoveries();
    if (kept.isEmpty()) {
      return Html.NOTHING;
    }
    long all = group.usage().recoveries();
    return Html.of(
        Formats.heading(
            "Recoveries ("
                + (all > kept.size() ? "the last " + kept.size() + " of " : "")
                + Formats.count(all)
                + ")"),
        new Table<Incident>("recoveries")
            .figures("After", recovery -> Formats.time(recovery.nanos()))
            .column("Kind", recovery -> Formats.words(recovery.kind()))
            .column(
                "Cause",
                recovery ->
                    Html.of(
                        Html.styled("div", "coll-text", recovery.message()),
                        folded("Flight record", recovery.flightTable())))
            .render(kept));
  }

  private static Html folded(String title, String text) {
    return Html.tag("details", Html.tag("summary", title), Html.tag("pre", text));
  }
}
