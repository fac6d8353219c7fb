package io.sparkcollectives.tools.doctor;

import io.sparkcollectives.plugin.Readiness;

/** All that is known of one executor. */
record ExecutorFacts(String id, String host, int cores, Machine machine, Readiness readiness) {}
