package io.sparkcollectives.internal.ui;

import io.sparkcollectives.internal.common.ByteSizes;
import io.sparkcollectives.internal.coordinator.GroupSummary;
import io.sparkcollectives.internal.coordinator.RankSummary;
import io.sparkcollectives.internal.protocol.RankLocation;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;

/** A group's ranks, a page at a time. If they need more than one, the suspects come first. */
final class RankTable {
  private static final int PAGE_SIZE = 100;

  private enum SortOrder {
    RANK,
    HOST,
    WAITING;

    /** Ties stay in the order of ranks. */
    Comparator<RankSummary> comparator() {
      return switch (this) {
        case RANK -> Comparator.comparingInt(RankSummary::rank);
        case HOST -> Comparator.comparing(rank -> place(rank, RankLocation::host));
        case WAITING ->
            Comparator.comparing((RankSummary rank) -> RankWarning.of(rank).isEmpty())
                .thenComparingLong(rank -> rank.stats().waitNanos());
      };
    }
  }

  private final GroupSummary group;
  private final PageLinks links;
  private final int pages;
  private final int page;
  private final SortOrder order;

  RankTable(GroupSummary group, PageLinks links, PageRequest request) {
    this.group = group;
    this.links = links;
    this.pages = (group.ranks().size() + PAGE_SIZE - 1) / PAGE_SIZE;
    this.page = Math.max(1, Math.min(pages, request.number("page", 1)));
    this.order = request.choice("sort", pages == 1 ? SortOrder.RANK : SortOrder.WAITING);
  }

  Html render() {
    List<RankSummary> shown =
        group.ranks().stream()
            .sorted(order.comparator())
            .skip((page - 1L) * PAGE_SIZE)
            .limit(PAGE_SIZE)
            .toList();
    HtmlTable<RankSummary> table =
        new HtmlTable<RankSummary>("ranks")
            .column(
                sorter("Rank", SortOrder.RANK),
                rank ->
                    Html.of(
                        rank.rank(),
                        " ",
                        RankWarning.of(rank).stream().map(RankWarning::badge).toList()))
            .column(sorter("Host", SortOrder.HOST), rank -> place(rank, RankLocation::host))
            .column("Executor", rank -> place(rank, RankLocation::executor))
            .column("GPU", rank -> rank.gpu().isEmpty() ? PageFormats.note("none") : rank.gpu())
            .column("State", RankSummary::doing)
            .figures("Input rows", rank -> PageFormats.count(rank.input().rows()))
            .figures("Input size", rank -> ByteSizes.format(rank.input().bytes()))
            .figures("Operations", rank -> PageFormats.count(rank.stats().operations()))
            .figures("Data", rank -> ByteSizes.format(rank.stats().bytes()))
            .figures(sorter("Time waiting", SortOrder.WAITING), this::waiting)
            .column("Logs", rank -> links.logs(place(rank, RankLocation::executor)));
    return Html.of(
        PageFormats.heading("Ranks (" + PageFormats.count(group.ranks().size()) + ")"),
        pager(),
        table.render(shown));
  }

  private static String place(RankSummary rank, Function<RankLocation, String> part) {
    RankLocation location = rank.location();
    return location == null ? "" : part.apply(location);
  }

  /** The bar is the share of the group's life. */
  private Html waiting(RankSummary rank) {
    long nanos = rank.stats().waitNanos();
    Map<String, String> bar =
        Map.of(
            "class",
            "coll-bar",
            "value",
            Long.toString(nanos),
            "max",
            Long.toString(group.nanos()));
    return Html.of(PageFormats.time(nanos), Html.element("progress", bar));
  }

  private Html sorter(String heading, SortOrder by) {
    return by == order ? Html.of(heading, " \u25b4") : Html.link(address(by, 1), heading);
  }

  private Html pager() {
    if (pages == 1) {
      return Html.NOTHING;
    }
    return Html.tag(
        "p",
        "Page:",
        IntStream.rangeClosed(1, pages)
            .mapToObj(
                number ->
                    Html.of(
                        " ",
                        number == page
                            ? Html.tag("strong", number)
                            : Html.link(address(order, number), number)))
            .toList());
  }

  private String address(SortOrder by, int number) {
    return links.group(group.id()) + "&sort=" + PageFormats.label(by) + "&page=" + number;
  }
}
