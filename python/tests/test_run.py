"""Values that ranks return to the driver."""

import threading
from dataclasses import dataclass
from uuid import uuid4

import numpy as np
import pytest

import support
from spark_collectives import Collectives, PythonRankException


def test_values_of_any_kind_come_in_rank_order_from_one_run(spark, size, tmp_path):
    @dataclass
    class Model:
        rank: int
        rows: float

    def task(comm, shard, other):
        (tmp_path / uuid4().hex).touch()
        rows = np.array([shard.row_count + 100.0 * other.row_count])
        comm.all_reduce(rows)
        return None if comm.rank == 0 else Model(comm.rank, rows[0])

    values = Collectives.on(spark.range(7)).ranks(size).run(task, other=spark.range(2))

    assert values == [None, *(Model(rank, 207) for rank in range(1, size))]
    assert len(list(tmp_path.iterdir())) == size


def test_the_drivers_classes_stay_as_they_are_and_a_ranks_own_come_whole(ranks):
    limit = 0.5

    class Model:
        def accepts(self, x):
            return x > limit

    def task(comm, shard):
        class MadeOnTheRank:
            def answer(self):
                return 42

        return Model(), MadeOnTheRank()

    model, other = ranks.run(task)[0]
    limit = 0.9

    assert not model.accepts(0.7)
    assert not Model().accepts(0.7)
    assert other.answer() == 42


def test_a_large_value_comes_whole_with_its_unfinished_call(ranks, size):
    count = 9_000_001

    def task(comm, shard):
        weights = np.arange(count, dtype="float64")
        comm.async_().all_reduce(weights)
        return {"weights": weights} if comm.rank == 1 else comm.rank

    values = ranks.run(task)

    np.testing.assert_array_equal(values.pop(1)["weights"], np.arange(count) * size)
    assert values == [0, *range(2, size)]


@pytest.mark.classic
def test_values_that_are_lost_while_they_are_read_are_all_of_the_next_run(
    spark, ranks, size, tmp_path
):
    tracker = spark._jvm.org.apache.spark.SparkEnv.get().mapOutputTracker()
    executors = spark._jsc.sc().getExecutorIds()

    def lose():
        for i in range(executors.size()):
            tracker.removeOutputsOnExecutor(executors.apply(i))

    def task(comm, shard):
        number = np.random.default_rng().random(1)
        comm.all_reduce(number)
        (tmp_path / str(number[0])).touch()
        return support.HookedValue(number[0]), bytes((comm.rank == 1) * 5_000_000)

    support.HOOKS.append(lose)
    numbers = [number for number, _ in ranks.run(task)]

    assert len(list(tmp_path.iterdir())) == 2, "the function did not run again"
    assert numbers == [numbers[0]] * size


def test_a_value_that_does_not_pickle_is_its_ranks_error(ranks):
    with pytest.raises(PythonRankException, match=r"cannot be pickled.*lock"):
        ranks.run(lambda comm, shard: threading.Lock() if comm.rank == 1 else 0)
