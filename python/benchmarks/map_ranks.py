"""Times rows into a rank's array and back, beside `repartition` with a barrier `mapInArrow`."""

import argparse
import gc
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from spark_collectives import Collectives, Communicator, Shard, configure

WIDTH = 128
PIECE_ROWS = 10_000
SCHEMA = "x array<float>"
WARM_TURNS = 2


def load(comm: Communicator, shard: Shard) -> object:
    column: Any = shard.to_numpy("x") if comm.device < 0 else shard.column("x")
    return {"rows": [column.shape[0]]}


def load_from_arrow(on_gpu: bool, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    column: Any = np.concatenate([batch["x"].flatten().to_numpy() for batch in batches])
    if on_gpu:
        import cupy

        column = cupy.asarray(column)
    yield pa.record_batch({"rows": [column.size // WIDTH]})


def pieces(rows: int) -> Iterator[pa.RecordBatch]:
    values = np.random.default_rng(0).random(PIECE_ROWS * WIDTH, np.float32)
    offsets = np.arange(PIECE_ROWS + 1, dtype=np.int32) * WIDTH
    piece = pa.record_batch({"x": pa.ListArray.from_arrays(offsets, values)})
    for done in range(0, rows, PIECE_ROWS):
        yield piece.slice(0, rows - done)


def total_rows(result: DataFrame) -> int:
    return sum(row.rows for row in result.collect())


def read_to_end(result: DataFrame) -> int:
    """Unlike `count`, this has Spark make all columns."""
    return int(result._jdf.queryExecution().toRdd().count())


def delete_shuffles(spark: SparkSession, turn_seconds: float) -> None:
    """Spark does so in the background, after a later query and the driver's garbage collection."""
    spark.range(0, 1, 1, 1).collect()
    gc.collect()
    time.sleep(1.1)  # Py4J releases Java's objects once a second.
    jvm: Any = spark._jvm
    jvm.System.gc()
    time.sleep(turn_seconds / 3)


def time_in_turns(
    rows: int,
    turns: int,
    *contenders: Callable[[], int],
    after_each: Callable[[float], None] = lambda seconds: None,
) -> list[list[float]]:
    millis: list[list[float]] = [[] for _ in contenders]
    for _ in range(WARM_TURNS + turns):
        for times, contender in zip(millis, contenders, strict=True):
            began = time.perf_counter()
            if (found := contender()) != rows:
                raise SystemExit(f"There are {found} rows, not {rows}.")
            times.append(1e3 * (time.perf_counter() - began))
            after_each(times[-1] / 1e3)
    return [times[WARM_TURNS:] for times in millis]


def show(work: str, first: list[float], second: list[float]) -> None:
    cells = [f"{statistics.median(t):.0f} ({min(t):.0f} to {max(t):.0f})" for t in (first, second)]
    ratio = statistics.median(second) / statistics.median(first)
    print(f"| {work} | {cells[0]} | {cells[1]} | {ratio:.2f} |", flush=True)


def cached_rows(spark: SparkSession, rows: int, partitions: int) -> DataFrame:
    def pieces_for(ids: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return pieces(sum(batch.num_rows for batch in ids))

    return spark.range(0, rows, 1, partitions).mapInArrow(pieces_for, SCHEMA).cache()


def our_load(features: DataFrame, ranks: int) -> int:
    return total_rows(Collectives.on(features).ranks(ranks).map_ranks(load, "rows bigint"))


def compare(spark: SparkSession, rows: int, partitions: int, ranks: int, turns: int) -> None:
    group = Collectives.on(spark.range(0, 0, 1, ranks)).ranks(ranks)
    on_gpu = group.map_ranks(lambda comm, _: {"d": [comm.device]}, "d int").collect()[0].d >= 0
    features = cached_rows(spark, rows, partitions)
    print("| work | ours, ms | mapInArrow, ms | ratio |\n|---|---|---|---|")
    times = time_in_turns(
        rows,
        turns,
        lambda: our_load(features, ranks),
        lambda: total_rows(
            features.repartition(ranks).mapInArrow(
                partial(load_from_arrow, on_gpu), "rows bigint", barrier=True
            )
        ),
    )
    show("cached rows into an array", *times)
    each = math.ceil(rows / ranks)
    one_each = spark.range(0, ranks, 1, ranks)
    times = time_in_turns(
        each * ranks,
        turns,
        lambda: read_to_end(group.map_ranks(lambda *_: pieces(each), SCHEMA)),
        lambda: read_to_end(one_each.mapInArrow(lambda _: pieces(each), SCHEMA, barrier=True)),
    )
    show("Arrow batches into a result", *times)


def grow(spark: SparkSession, rows: int, partitions: int, ranks: int, turns: int) -> None:
    times = []
    for count in (rows, 10 * rows):
        features = cached_rows(spark, count, partitions)
        times += time_in_turns(
            count,
            turns,
            partial(our_load, features, ranks),
            after_each=partial(delete_shuffles, spark),
        )
        features.unpersist(blocking=True)
    print(f"| work | {rows} rows, ms | ten times as many | growth |\n|---|---|---|---|")
    show("cached rows into an array", *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"rows": 2_000_000, "partitions": 14, "ranks": 2, "turns": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    parser.add_argument("--growth", action="store_true", help="ours, also on ten times the rows")
    numbers = vars(parser.parse_args())
    measure = grow if numbers.pop("growth") else compare
    if min(numbers.values()) <= 0:
        parser.error("all numbers must be positive")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = SparkSession.builder.config("spark.ui.showConsoleProgress", "false")
    if "MASTER" in os.environ:
        builder = builder.master(os.environ["MASTER"])
    spark = configure(builder).getOrCreate()
    measure(spark, **numbers)
    spark.stop()


if __name__ == "__main__":
    main()
