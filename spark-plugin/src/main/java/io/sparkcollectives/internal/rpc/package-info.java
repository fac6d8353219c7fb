/** Messages between executors and the driver, over Spark's RPC, and objects as bytes. */
package io.sparkcollectives.internal.rpc;
