/** Internal: the transport over NCCL's non-blocking communicators. */
package io.sparkcollectives.transport.nccl;
