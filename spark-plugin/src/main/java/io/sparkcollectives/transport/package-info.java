/**
 * Internal: starts operations, polls them, and aborts. A transport has no deadlines and passes no
 * judgement on its peers; the {@code group} package does both.
 */
package io.sparkcollectives.transport;
