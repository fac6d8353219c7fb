package io.sparkcollectives.cudf;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.Table;
import io.sparkcollectives.api.Buffer;
import io.sparkcollectives.api.Communicator;
import io.sparkcollectives.api.ElementType;
import io.sparkcollectives.api.Parts;
import io.sparkcollectives.api.ReduceOp;
import io.sparkcollectives.api.Shard;
import io.sparkcollectives.internal.accelerator.Accelerator;
import io.sparkcollectives.internal.cudf.CudfRuntime;
import io.sparkcollectives.internal.cudf.CudfTables;
import io.sparkcollectives.internal.cudf.ResourceScope;
import io.sparkcollectives.internal.cudf.ShardTable;
import io.sparkcollectives.internal.memory.NativeBuffer;
import io.sparkcollectives.internal.storage.PackedBatches;
import io.sparkcollectives.internal.storage.RowStoreHolder;
import java.util.List;
import java.util.Map;

/**
 * Shards and collectives as cuDF's columns and tables. No column's data passes through the host.
 *
 * <p>It needs the NCCL backend, and the {@code ai.rapids:cudf} jar on the executors. Call it on the
 * thread that uses the communicator: each call follows that thread's earlier cuDF work, and points
 * cuDF at the rank's GPU. It takes memory from cuDF's pool if there is one, and never makes one.
 * The collectives fail as those of {@link Communicator} do.
 */
public final class Cudf {
  private static final Map<DType.DTypeEnum, ElementType> ELEMENTS =
      Map.of(
          DType.DTypeEnum.INT8, ElementType.INT8,
          DType.DTypeEnum.UINT8, ElementType.UINT8,
          DType.DTypeEnum.INT32, ElementType.INT32,
          DType.DTypeEnum.UINT32, ElementType.UINT32,
          DType.DTypeEnum.INT64, ElementType.INT64,
          DType.DTypeEnum.UINT64, ElementType.UINT64,
          DType.DTypeEnum.FLOAT32, ElementType.FLOAT32,
          DType.DTypeEnum.FLOAT64, ElementType.FLOAT64);

  private Cudf() {}

  /**
   * Returns a shard's rows as a table on the rank's GPU. It does not talk to other ranks.
   *
   * <p>The caller closes the table, and must be done with it and its columns before the shard is
   * closed: a column that {@link Shard#column} can give, other than of {@code smallint}, is that
   * same memory. The others are copies. Arrays and MLlib vectors become lists, maps lists of
   * structs, and binary values lists of bytes. Types depend only on the schema, never on the rows.
   *
   * @throws IllegalArgumentException if cuDF has no type for a column, or cannot hold that many
   *     rows or elements
   * @throws IllegalStateException on the CPU backend
   */
  public static Table table(Shard shard) {
    if (!(shard instanceof RowStoreHolder rows)) {
      throw new IllegalArgumentException("Pass a shard that this library gave to the rank.");
    }
    return new ShardTable(rows.store()).build();
  }

  /**
   * Returns {@code column} reduced across all ranks, row by row, by the rules of {@link ReduceOp}.
   *
   * <p>Ranks must agree on the type, the number of rows and {@code op}. The column is only read,
   * and may be a slice of another. The caller closes the result, which can outlive the rank.
   *
   * @throws IllegalArgumentException if the column has nulls, or is not of 8, 32 or 64-bit numbers
   * @throws IllegalStateException on the CPU backend
   */
  public static ColumnVector allReduce(Communicator comm, ColumnView column, ReduceOp op) {
    CudfRuntime.enter(comm.device());
    ElementType type = ELEMENTS.get(column.getType().getTypeId());
    if (type == null) {
      throw new IllegalArgumentException(
          "Cudf.allReduce needs 8, 32 or 64-bit numbers, but the column is %s. Cast it first."
              .formatted(column.getType()));
    }
    if (column.getNullCount() > 0) {
      throw new IllegalArgumentException(
          "Cudf.allReduce cannot reduce nulls, and the column has %d. Call replaceNulls first."
              .formatted(column.getNullCount()));
    }
    // A view's getData adds its offset in bytes, not in rows. A copy has no offset.
    try (ColumnVector result = Accelerator.onGpu(() -> CudfTables.copy(column));
        NativeBuffer buffer = (NativeBuffer) comm.allocate(type, column.getRowCount())) {
      long address = buffer.count() == 0 ? 0 : result.getData().getAddress();
      buffer.copyFromCudf(address);
      comm.allReduce(buffer, op);
      buffer.copyToCudf(address);
      return result.incRefCount();
    }
  }

  /**
   * Returns every rank's {@code table} as one, in rank order.
   *
   * <p>Ranks must agree on the columns' types, which may be any; their numbers of rows may differ.
   * The table is only read. The caller closes the result, which can outlive the rank. The GPU needs
   * room for the result twice, and cuDF holds fewer than 2^31 rows in a column.
   *
   * @throws CollectiveMismatchException if the types differ
   * @throws IllegalStateException on the CPU backend
   */
  public static Table allGather(Communicator comm, Table table) {
    CudfRuntime.enter(comm.device());
    String label = "a cuDF table of " + CudfTables.describe(table);
    try (Parts allPacked = gather(comm, label, table);
        ResourceScope scope = new ResourceScope()) {
      List<Table> parts =
          PackedBatches.unpack(comm, label, allPacked).stream()
              .map(piece -> scope.own(CudfTables.unpack(piece)))
              .toList();
      Table all = Accelerator.onGpu(() -> CudfTables.concatenate(parts));
      CudfRuntime.finishWork();
      return all;
    }
  }

  private static Parts gather(Communicator comm, String label, Table table) {
    Buffer packed;
    try (ResourceScope scope = new ResourceScope()) {
      packed =
          PackedBatches.pack(
              comm, label, List.of(Accelerator.onGpu(() -> CudfTables.pack(scope, table))));
    }
    try (packed) {
      return comm.allGather(packed);
    }
  }
}
