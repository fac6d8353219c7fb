"""The operators, and the rows that go into and come out of a function."""

import datetime as dt
import threading
from decimal import Decimal

import numpy as np
import pytest
from pyspark import TaskContext
from pyspark.errors import AnalysisException, IllegalArgumentException
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions as F

from spark_collectives import Collectives
from spark_collectives import Reduction as R
from support import values_of


@pytest.fixture(scope="module")
def numbers(spark):
    """Ranks 0 and 1 have no rows and five."""
    return spark.range(0, 10, 1, 2).where("id >= 5").selectExpr("id", "array(id / 2, 1.0d) v")


def test_reductions_equal_spark_sql(numbers):
    names = ["sum", "product", "min", "max", "mean", "variance", "stddev"]
    reductions = [getattr(R, name)("id") for name in names]

    row = Collectives.on(numbers).all_reduce(*reductions, R.count(), R.sum("v").alias("g")).first()

    expected = numbers.agg(*(getattr(F, name)("id") for name in names), F.count("*")).first()
    assert row[:-1] == pytest.approx(tuple(expected), rel=1e-12)
    assert (row["sum(id)"], row.g) == (35, [17.5, 5])


def test_with_all_reduce_and_all_gather(numbers):
    ranks = Collectives.on(numbers.select("id")).ranks(2)

    assert ranks.with_all_reduce(R.max("id")).collect() == [(i, 9) for i in range(5, 10)]
    assert [row.id for row in ranks.all_gather().collect()] == [5, 6, 7, 8, 9] * 2


def test_an_empty_partition_runs_the_function_with_the_right_schema(numbers):
    def look(comm, shard):
        frame = shard.to_pandas()
        return {
            "rows": (shard.row_count, len(frame), len(list(shard.rows()))),
            "types": (shard.schema, shard.to_arrow().schema, frame["id"].dtype, shard.width("v")),
            "arrays": [(a.shape, a.dtype) for a in map(shard.to_numpy, ("id", "V"))],
        }

    empty, full = values_of(Collectives.on(numbers).ranks(2), look)

    assert (empty["rows"], full["rows"]) == ((0, 0, 0), (5, 5, 5))
    assert empty["types"] == full["types"]
    assert empty["types"][0] == numbers.schema
    assert empty["arrays"] == [((0,), np.int64), ((0, 2), np.float64)]
    assert full["arrays"] == [((5,), np.int64), ((5, 2), np.float64)]


def test_two_inputs_of_which_one_is_empty_on_rank_0(spark, numbers):
    training = spark.range(100)

    def totals(comm, first, second):
        sums = np.array([first.to_numpy("id").sum(), second.to_numpy("v")[:, 0].sum()])
        comm.all_reduce(sums)
        return second.row_count, *sums

    results = values_of(Collectives.on(training).ranks(2), totals, other=numbers)

    sums = training.agg(F.sum("id")).first()[0], numbers.agg(F.sum(numbers.v[0])).first()[0]
    assert results == [(0, *sums), (5, *sums)]


def test_batches_and_gathered_shards(numbers):
    def look(comm, shard):
        with comm.all_gather(shard) as everything:
            batches = list(everything.batches(1))
            with pytest.raises(RuntimeError, match="closed"):
                batches[0].to_arrow()
            seen = [batch.to_numpy("id").tolist() for batch in everything.batches(1)]
            with pytest.raises(RuntimeError, match="closed"):
                batches[-1].to_arrow()
        with pytest.raises(RuntimeError, match="This shard is closed"):
            everything.to_arrow()
        with pytest.raises(ValueError, match=r"no column 'x'. Its columns are \[id, v\]"):
            shard.to_numpy("x")
        return seen, [row.id for row in shard.rows()], len(list(shard.batches()))

    each = [[5], [6], [7], [8], [9]]
    assert values_of(Collectives.on(numbers).ranks(2), look) == [
        (each, [], 0),
        (each, [5, 6, 7, 8, 9], 1),
    ]


def test_columns_that_cannot_be_arrays_say_why(spark):
    def look(comm, shard):
        for name, message in [("gaps", "nulls"), ("ragged", "length"), ("text", "string")]:
            with pytest.raises(ValueError, match=message):
                shard.to_numpy(name)

    rows = spark.range(3).selectExpr("nullif(id, 1) gaps", "sequence(0, id) ragged", "'a' text")
    values_of(Collectives.on(rows).ranks(1), look)


def test_every_type_makes_the_round_trip(spark):
    schema = """flag boolean, tiny tinyint, small smallint, whole long, real float, text string,
        data binary, money decimal(30, 2), day date, instant timestamp, wall timestamp_ntz,
        span interval day to second, lists array<array<int>>, lookup map<string, array<double>>,
        nested struct<a: int, b: array<struct<c: string>>>"""
    moment = dt.datetime(2020, 2, 29, 1, 2, 3, 4)
    full = (True, -1, 2, 1 << 62, 0.5, "é☃", b"\0\xff", Decimal("-1e27") + 1, moment.date(), moment)
    full += (moment, dt.timedelta(3, 4), [[1, None], None], {"k": [1.5]}, (1, [("c",), None]))
    rows = spark.createDataFrame([(None,) * 15, full, full, (None,) * 15], schema)

    def echo(comm, shard):
        table = shard.to_arrow()
        yield table[:1]
        yield table[1:].select(table.column_names[::-1])

    echoed = Collectives.on(rows.coalesce(1)).ranks(1).map_ranks(echo, rows.schema)

    assert echoed.collect() == rows.collect()


def test_many_batches_each_way(spark):
    rows = spark.range(0, 3000, 1, 2).selectExpr("id", "array_repeat(id, 2000) v")

    def echo(comm, shard):
        np.testing.assert_array_equal(shard.to_numpy("v")[:, -1], shard.to_numpy("id"))
        return shard.to_pandas()

    echoed = Collectives.on(rows).ranks(2).map_ranks(echo, "id long, v array<long>")

    assert echoed.selectExpr("count(*)", "sum(v[1999])").first() == (3000, sum(range(3000)))


@pytest.mark.classic
def test_a_worker_has_the_context_of_any_task(spark, ranks):
    shared = spark.sparkContext.broadcast("shared")
    visits = spark.sparkContext.accumulator(0)
    ballast = np.random.default_rng(0).random(300_000)

    def look(comm, shard):
        import spark_collectives

        visits.add(1)
        return (
            shared.value,
            ballast.sum(),
            TaskContext.get().partitionId(),
            spark_collectives.__file__,
        )

    seen = values_of(ranks, look)

    assert visits.value == len(seen)
    for rank, (text, total, partition, module) in enumerate(seen):
        assert (text, total, partition) == ("shared", ballast.sum(), rank)
        assert "spark_collectives-modules.zip" in module


@pytest.mark.classic
def test_results_work_cached_and_as_rdds(ranks):
    result = ranks.map_ranks(lambda comm, shard: {"r": [1]} if comm.rank == 1 else None, "r int")

    assert result.rdd.map(tuple).collect() == [(1,)]
    assert result.cache().count() == 1
    result.unpersist()


def test_bad_input_is_refused_on_the_driver(numbers):
    ranks, lock = Collectives.on(numbers), threading.Lock()
    for call, error, message in [
        (lambda: Collectives.on([1]), TypeError, "Expected a PySpark DataFrame, but got a list"),
        (lambda: ranks.ranks(0), ValueError, "ranks must be at least 1"),
        (lambda: ranks.timeout(0), ValueError, "timeout must be positive"),
        (lambda: ranks.all_reduce(F.sum("id")), TypeError, "Expected a reduction like"),
        (lambda: R.sum(3), TypeError, "takes a Column or its name"),
        (lambda: ranks.all_reduce(R.sum("x")), AnalysisException, "`x`"),
        (lambda: ranks.all_reduce(), IllegalArgumentException, "reduction"),
        (lambda: ranks.map_ranks("x int", print), TypeError, "takes the function first"),
        (lambda: ranks.map_ranks(print, ["x"]), TypeError, "schema must be a StructType"),
        (lambda: ranks.map_ranks(lambda c, s: lock, "x int"), TypeError, "cannot be sent"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_expressions_and_covariance_equal_spark_sql(spark):
    df = spark.range(0, 30, 1, 3).selectExpr("id", "id * id % 7 y")
    pairs = R.covariance(F.array("id", "y")).alias("c")

    row = Collectives.on(df).all_reduce(R.sum(df.id * 2), pairs).first()

    expected = df.agg(F.sum(df.id * 2), F.covar_samp("id", "y")).first()
    assert (row.__fields__[0], row[0]) == (expected.__fields__[0], expected[0])
    assert row.c[1][0] == pytest.approx(expected[1])


def test_balanced_ranks_differ_by_at_most_one_row(spark):
    ranks = Collectives.on(spark.range(0, 99, 1, 2).where("id < 9")).ranks(2).balanced()

    counts = ranks.map_ranks(lambda comm, shard: {"n": shard.row_count}, "n long").collect()

    assert sorted(row.n for row in counts) == [4, 5]


def test_sparse_vectors_and_scalars_side_by_side(spark):
    vectors = [Vectors.sparse(3, [2], [5.0]), Vectors.dense(1, 0, 2), Vectors.sparse(3, [], [])]
    df = spark.createDataFrame([(v, i, i / 2) for i, v in enumerate(vectors)], ["v", "i", "d"])
    expected = [vector.toArray().tolist() for vector in vectors]

    def check(comm, shard):
        assert shard.to_numpy("v").tolist() == expected
        matrix = shard.to_scipy("v")
        assert (matrix.nnz, matrix.toarray().tolist()) == (3, expected)
        assert shard.to_numpy(["d", "i"]).tolist() == [[0, 0], [0.5, 1], [1, 2]]
        with pytest.raises(ValueError, match="'v' holds arrays or vectors"):
            shard.to_numpy(["i", "v"])
        with pytest.raises(ValueError, match="needs MLlib vectors"):
            shard.to_scipy("d")
        return {"n": shard.row_count}

    assert Collectives.on(df.coalesce(1)).ranks(1).map_ranks(check, "n long").first().n == 3
