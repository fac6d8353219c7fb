package io.sparkcollectives.plugin.ui;

import static java.util.stream.Collectors.joining;

import io.sparkcollectives.group.GroupId;
import io.sparkcollectives.group.GroupStatus;
import io.sparkcollectives.group.Incident;
import io.sparkcollectives.group.RankStatus;
import io.sparkcollectives.group.Texts;
import io.sparkcollectives.memory.Bytes;
import java.util.ArrayList;
import java.util.List;

/** The tab's first page: a row for each group. */
record GroupsPage(History history, Links links) {
  private static final int MAX_CAUSE_CHARS = 120;

  Page render() {
    History.Groups groups = history.groups();
    return new Page(
        "Collectives",
        Html.of(
            section("live", "Live groups", groups.live()),
            groups.live().isEmpty()
                ? Html.tag("p", Formats.note("No group is running."))
                : Html.NOTHING,
            section("troubled", "Recent groups that failed or recovered", groups.troubled()),
            section("smooth", "Recent groups that ran without a fault", groups.smooth())));
  }

  private Html section(String id, String title, List<GroupStatus> groups) {
    if (groups.isEmpty()) {
      return Html.NOTHING;
    }
    Table<GroupStatus> table =
        new Table<GroupStatus>(id)
            .column("Stage", group -> Html.link(links.stage(group.id()), stage(group.id())))
            .column("Group", this::name)
            .column("State", group -> Formats.state(group.state()))
            .column("Submitted", group -> history.labelOf(group.id()).submitted())
            .figures("Duration", group -> Formats.time(group.nanos()))
            .figures("Ranks", group -> Formats.count(group.ranks().size()))
            .figures("Operations", group -> Formats.count(group.usage().operations()))
            .figures("Data", group -> Bytes.format(group.usage().bytes()))
            .figures("Recoveries", group -> Formats.count(group.usage().recoveries()))
            .column("Findings", GroupsPage::findings);
    return Html.of(Formats.heading(title + " (" + groups.size() + ")"), table.render(groups));
  }

  private static String stage(GroupId id) {
    return id.stage() + (id.attempt() == 0 ? "" : " (retry " + id.attempt() + ")");
  }

  private Html name(GroupStatus group) {
    Label label = history.labelOf(group.id());
    return Html.of(
        Html.link(links.group(group.id()), label.operator()),
        " ",
        Formats.note(label.description()));
  }

  private static List<Html> findings(GroupStatus group) {
    List<Html> lines = new ArrayList<>();
    Incident failure = group.failure();
    if (failure != null) {
      lines.add(Html.styled("div", "coll-text", Texts.cut(failure.message(), MAX_CAUSE_CHARS)));
    }
    for (Mark mark : Mark.values()) {
      List<RankStatus> ranks = mark.bearers(group);
      if (!ranks.isEmpty()) {
        lines.add(Html.tag("div", mark.badge(), numbers(ranks)));
      }
    }
    return lines;
  }

  private static String numbers(List<RankStatus> ranks) {
    int more = ranks.size() - Mark.MAX_RANKS_NAMED;
    return ranks.stream()
        .limit(Mark.MAX_RANKS_NAMED)
        .map(rank -> Integer.toString(rank.rank()))
        .collect(
            joining(
                ", ",
                ranks.size() == 1 ? "rank " : "ranks ",
                more > 0 ? " and " + more + " more" : ""));
  }
}
