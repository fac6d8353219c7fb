package io.sparkcollectives.internal.ui;

import io.sparkcollectives.internal.protocol.GroupId;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;

/**
 * The addresses of pages, as one user's browser must ask for them.
 *
 * @param threadDumps whether Spark serves them
 * @param logsOf gives the addresses of an executor's logs, by their names
 */
record PageLinks(String root, boolean threadDumps, Function<String, Map<String, String>> logsOf) {
  /** An executor says where its logs are, so only addresses of the web are followed. */
  List<Html> logs(String executor) {
    return new TreeMap<>(logsOf.apply(executor))
        .entrySet().stream()
            .filter(log -> log.getValue().matches("https?://.*"))
            .map(log -> Html.of(Html.link(log.getValue(), log.getKey()), " "))
            .toList();
  }

  String groups() {
    return root + "/" + CollectivesTab.PREFIX + "/";
  }

  String group(GroupId id) {
    return root
        + "/"
        + CollectivesTab.GROUP_PAGE
        + "/?stage="
        + id.stage()
        + "&attempt="
        + id.attempt();
  }

  String stage(GroupId id) {
    return root + "/stages/stage/?id=" + id.stage() + "&attempt=" + id.attempt();
  }

  String threadDump(String executor) {
    return root
        + "/executors/threadDump/?executorId="
        + URLEncoder.encode(executor, StandardCharsets.UTF_8);
  }
}
