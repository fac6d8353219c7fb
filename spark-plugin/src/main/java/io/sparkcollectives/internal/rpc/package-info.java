/** Messages between executors and the driver, over Spark's RPC. */
package io.sparkcollectives.internal.rpc;
