/** Internal: settings, RPC, the choice of GPU, and the barrier stage that carries a group. */
package io.sparkcollectives.plugin;
