/** The transport over NCCL, and the communicators that it keeps between jobs. */
package io.sparkcollectives.internal.transport.nccl;
