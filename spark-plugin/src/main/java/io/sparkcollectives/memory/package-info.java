/** Internal: pooled host, pinned and device buffers. */
package io.sparkcollectives.memory;
