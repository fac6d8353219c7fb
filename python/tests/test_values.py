"""Values make the trip to Python and back unchanged. Spark SQL gives the expected ones."""

import os
from contextlib import contextmanager
from random import Random

import numpy as np
import pyarrow as pa
import pyspark
import pytest
from pyspark.ml.linalg import Matrices, Vectors
from pyspark.mllib.linalg import Vectors as OldVectors
from pyspark.sql import Row

import random_sql
from spark_collectives import Collectives, PythonRankException, collective_errors
from support import values_of, wait_until

SEED = int(os.environ.get("TEST_SEED", "0"))
ZONE = "spark.sql.session.timeZone"

#: One of each way to write a zone, and regions with odd rules or that only Java knows.
ZONES = ["UTC+01:00", "GMT-8", "Z", "-0330", "+05:45:30", "PST", "Australia/Lord_Howe"]
ZONES += ["Pacific/Apia", "SystemV/EST5EDT"]


@contextmanager
def setting(spark, key, value):
    before = spark.conf.get(key, None)
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.unset(key) if before is None else spark.conf.set(key, before)


def one_rank(df):
    return Collectives.on(df.coalesce(1)).ranks(1)


def as_text(df):
    """Return each value as Spark SQL prints it. In UTC, no two instants print alike."""
    names = [f"c{i}" for i in range(len(df.columns))]
    with setting(df.sparkSession, ZONE, "UTC"):
        texts = df.toDF(*names).selectExpr(*(f"cast(cast({n} as string) as binary)" for n in names))
        return [tuple(row) for row in texts.collect()]


def assert_round_trips(df):
    def echo(comm, shard):
        # Whether a batch has nulls, or any element at all, decides how it is converted.
        for view in (lambda s: s.to_arrow(), lambda s: s.to_pandas(), lambda s: list(s.rows())):
            yield view(shard)
            yield from map(view, shard.batches(1))

    # PySpark has no Python type for some of Spark's, so the schema passes as the JVM's text.
    schema = df._jdf.schema().json()
    with collective_errors():
        actual, expected = as_text(one_rank(df).map_ranks(echo, schema)), as_text(df)
    ways = [way for way in ("arrow", "pandas", "rows") for _ in range(2 * len(expected))]
    differences = [
        (way, field.toString(), got, wanted)
        for way, row, wanted_row in zip(ways, actual, expected * 6, strict=True)
        if row != wanted_row
        for field, got, wanted in zip(df._jdf.schema().fields(), row, wanted_row, strict=True)
        if got != wanted
    ]
    assert differences == []


@pytest.fixture(scope="module")
def vectors(spark):
    row = Row(
        dense=Vectors.dense(1.0, float("nan")),
        sparse=Vectors.sparse(3, [1], [2.0]),
        old_dense=OldVectors.dense([]),
        matrix=Matrices.dense(1, 2, [1.0, 2.0]),
    )
    return spark.createDataFrame(spark.sparkContext.parallelize([row], 1))


@pytest.mark.parametrize("depth", range(4))
@pytest.mark.classic
def test_every_type_makes_the_round_trip(spark, vectors, depth):
    random = Random(4 * SEED + depth)
    columns = [random_sql.column(random, leaf, depth) for leaf in random_sql.LEAVES]
    rows = ", ".join(
        "named_struct(" + ", ".join(f"'c{i}', {make()}" for i, make in enumerate(columns)) + ")"
        for _ in range(8 if depth < 2 else 4)
    )
    with (
        setting(spark, ZONE, random.choice(ZONES)),
        setting(spark, "spark.sql.timeType.enabled", "true"),
        # Compiling code for so many literals would take longer than all else.
        setting(spark, "spark.sql.codegen.wholeStage", "false"),
        setting(spark, "spark.sql.codegen.factoryMode", "NO_CODEGEN"),
    ):
        assert_round_trips(vectors.selectExpr(f"inline(array({rows}))").localCheckpoint())


def seconds_around_changes(spark, zone, random):
    """Return times throughout a year, and on both sides of some changes of the zone's offset."""
    time = spark._jvm.java.time
    rules = time.ZoneId.of(zone, time.ZoneId.SHORT_IDS).getRules()
    seconds = [1_700_000_000 + random.randrange(366 * 86400) for _ in range(12)]
    for year in (1850, 1940, 2011.5, 2011.9, 2024, 2024.5, 2090, 2090.5):
        change = rules.nextTransition(time.Instant.ofEpochSecond(int((year - 1970) * 31_556_952)))
        if change is not None:
            at = change.toEpochSecond()
            # As local times, the latter lie in the gap or the overlap.
            for base in (at, at + change.getOffsetBefore().getTotalSeconds()):
                seconds += [base + step for step in (-1200, -1, 0, 1200)]
    return seconds


@pytest.mark.parametrize("zone", [*ZONES, 0, 1])
@pytest.mark.classic
def test_timestamps_in_any_zone_at_any_time_of_year(spark, zone):
    random = Random(f"{SEED} {zone}")
    if not isinstance(zone, str):
        zone = random.choice(sorted(spark._jvm.java.time.ZoneId.getAvailableZoneIds().toArray()))
    seconds = ", ".join(f"{each}L" for each in seconds_around_changes(spark, zone, random))
    with setting(spark, ZONE, "UTC"):
        times = spark.sql(f"select timestamp_seconds(col) t from explode(array({seconds}))")
        times = times.selectExpr("t", "cast(t as timestamp_ntz) n", "array(t) a")

    def echo(comm, shard):
        for view in (shard.to_arrow(), shard.to_pandas()):
            yield {
                "t": view["t"],
                "a": view["a"],
                "instant": view["n"],
                "local": [None] * len(view),
            }
        for row in shard.rows():
            yield Row(t=row.t, a=row.a, instant=row.n, local=row.t.replace(tzinfo=None))

    with setting(spark, ZONE, zone):
        expected = times.selectExpr(
            "t", "a", "cast(n as timestamp) instant", "cast(t as timestamp_ntz) local"
        )
        schema = "t timestamp, a array<timestamp>, instant timestamp, local timestamp_ntz"
        actual = one_rank(times).map_ranks(echo, schema)

    rows = as_text(expected)
    with collective_errors():
        assert as_text(actual) == [(*row[:3], None) for row in rows] * 2 + rows


def test_integers_with_nulls_keep_their_digits_in_pandas(spark):
    df = spark.sql("select * from values (9007199254740993L, 1, 5), (null, 2, null) t(k, i, d)")

    (frame,) = values_of(one_rank(df), lambda comm, shard: shard.to_pandas())

    assert int(frame.k[0]) == df.first().k
    assert [str(dtype) for dtype in frame.dtypes] == ["Int64", "int32", "float64"]


def test_empty_nested_arrays_are_valid_arrow(spark):
    df = spark.sql("select cast(array() as array<array<array<int>>>) a")

    def look(comm, shard):
        shard.to_arrow().validate(full=True)
        return len(shard.to_arrow().to_pandas().a[0]), len(shard.to_pandas().a[0])

    assert values_of(one_rank(df), look) == [(0, 0)]


@pytest.mark.classic
def test_rows_and_pandas_hold_the_objects_that_collect_gives(vectors):
    df = vectors.drop("dense").selectExpr("*", "array(sparse) many", "1.50 money", "date'2020' day")

    def look(comm, shard):
        return list(shard.rows()), shard.to_pandas().iloc[0].tolist()

    ((rows, from_pandas),) = values_of(one_rank(df), look)

    assert rows == df.collect() == [tuple(from_pandas)]


def test_rows_of_no_columns(spark):
    df = spark.range(3).select()

    def echo(comm, shard):
        assert list(shard.rows()) == [Row()] * 3
        return iter([shard.to_arrow(), shard.to_pandas(), list(shard.rows())])

    assert one_rank(df).map_ranks(echo, df.schema).collect() == df.collect() * 3


def test_dates_past_python_keep_to_arrow_and_pandas_and_rows_says_so(spark):
    df = spark.sql("select date'+12345-01-01' far, timestamp'-0044-03-15' early")

    def echo(comm, shard):
        with pytest.raises(ValueError, match=r"Column 'far' .* Use to_arrow"):
            list(shard.rows())
        return iter([shard.to_arrow(), shard.to_pandas()])

    assert as_text(one_rank(df).map_ranks(echo, df.schema)) == as_text(df) * 2


@pytest.mark.skipif(pyspark.__version__ < "4.1", reason="Spark 4.1 added these types")
def test_geometries_make_the_round_trip(spark):
    point = "x'0101000000000000000000F03F0000000000000040'"
    with setting(spark, "spark.sql.geospatial.enabled", "true"):
        df = spark.sql(f"select st_geomfromwkb({point}) g, array(st_geogfromwkb({point}), null) a")

        def echo(comm, shard):
            return iter([shard.to_arrow(), shard.to_pandas(), *shard.rows()])

        plain = "st_asbinary(g)", "st_srid(g)", "st_asbinary(a[0])", "a[1] is null"
        actual = one_rank(df).map_ranks(echo, df.schema).selectExpr(*plain)
        assert actual.collect() == df.selectExpr(*plain).collect() * 3


def test_tensors_masks_rows_and_single_values_can_be_returned(spark):
    def task(comm, shard):
        import torch

        yield {"loss": 0.5, "v": np.ma.array([1, 2], mask=[False, True])}
        yield {"loss": [1.5], "v": np.ma.array([[3, 4]], mask=[[True, False]])}
        yield {"loss": torch.ones(1, requires_grad=True), "v": torch.ones(1, 2).bfloat16()}
        yield [Row(v=[5], loss=None)]

    expected = spark.sql(
        """values (0.5d, array(1, null)), (1.5d, array(null, 4)), (1d, array(1, 1)),
        (null, array(5))"""
    )
    actual = one_rank(spark.range(1)).map_ranks(task, "loss double, v array<int>")
    assert actual.collect() == expected.collect()


def test_slices_of_dense_numbers_keep_their_place_among_other_rows(spark):
    lists = [[float(i), -float(i)] for i in range(9)] + [[1.0], None, [None, 2.0]]
    table = pa.table({"n": range(12), "x": lists})
    cuts = [(1, 3), (8, 4), (4, 0), (4, 5)]
    result = one_rank(spark.range(1)).map_ranks(
        lambda comm, shard: (table.slice(*cut) for cut in cuts), "n smallint, x array<float>"
    )
    assert result.collect() == [(i, lists[i]) for at, n in cuts for i in range(at, at + n)]


@pytest.mark.classic
def test_a_vector_can_be_returned(vectors):
    schema = vectors.select("dense").schema
    result = one_rank(vectors).map_ranks(lambda c, s: {"dense": [Vectors.dense(1.0)]}, schema)

    assert result.collect() == [Row(dense=Vectors.dense(1.0))]


def test_a_generator_emits_the_results_of_unfinished_calls(ranks, size):
    def task(comm, shard):
        for _ in range(2):
            total = np.ones(1)
            comm.async_().all_reduce(total)
            yield {"total": total}

    assert ranks.map_ranks(task, "total double").collect() == [(size,)] * 2 * size


def test_a_generator_may_yield_before_its_send_is_received(ranks, size, tmp_path):
    def task(comm, shard):
        if comm.rank == 0:
            comm.async_().send(np.ones(1 << 20), 1)
        yield {"n": [1]}
        if comm.rank == 0:
            (tmp_path / "resumed").touch()
        elif comm.rank == 1:
            wait_until((tmp_path / "resumed").exists, 20)
            comm.recv(np.empty(1 << 20), 0)

    assert ranks.map_ranks(task, "n int").count() == size


def test_a_generator_cannot_yield_inside_a_group(ranks):
    def task(comm, shard):
        total = np.ones(1)
        with comm.group():
            comm.all_reduce(total)
            yield {"total": total}

    with pytest.raises(PythonRankException, match=r"yield .* inside group"), collective_errors():
        ranks.map_ranks(task, "total double").collect()
