/** Internal: the CPU backend's transport, over authenticated, non-blocking TCP connections. */
package io.sparkcollectives.transport.tcp;
