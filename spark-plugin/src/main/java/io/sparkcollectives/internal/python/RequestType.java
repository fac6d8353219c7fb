package io.sparkcollectives.internal.python;

import java.util.List;

/**
 * What Python can ask for. The package's {@code _protocol/messages.py} lists the same names in the
 * same order, and checks them when it connects.
 */
enum RequestType {
  // Calls that return no value, and can be grouped. They occur only within RUN and START.
  ALL_REDUCE,
  BROADCAST,
  REDUCE,
  SEND,
  RECV,
  SEND_RECV,
  BARRIER,
  ALL_GATHER_INTO,
  REDUCE_SCATTER_INTO,
  ALL_TO_ALL_INTO,

  // Calls that return a value. Each is answered with a work.
  ALL_GATHER,
  GATHER,
  SCATTER,
  REDUCE_SCATTER,
  ALL_TO_ALL,
  BROADCAST_OBJECT,
  ALL_GATHER_OBJECT,
  ALL_GATHER_SHARD,

  RUN,
  START,
  WAIT,
  IS_DONE,
  SPLIT,
  RECOVERIES,
  REPORT,

  // Checkpoints.
  CHECKPOINT_BEGIN,
  CHECKPOINT_WRITE,
  CHECKPOINT_COMMIT,
  RESTORE_OPEN,
  RESTORE_READ,

  // Memory.
  MAP_HOST,
  MAP_DEVICE,
  FETCH,
  DROP,

  // Shards.
  SCHEMA,
  WIDTH,
  COLUMN,
  SPARSE_COLUMN,
  BATCHES,
  ARROW_BATCHES,
  NEXT,

  // Time zones.
  TIME_ZONE,
  TO_INSTANTS,
  TO_LOCAL_TIMES,

  // The course of the function.
  MISMATCH,
  RECOVER,
  EMIT,
  RETURN,
  RAISE;

  static final List<RequestType> ALL = List.of(values());
}
