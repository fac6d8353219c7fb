"""Values that ranks report reach the driver."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from support import wait_until


def reported(spark):
    """Return the points of the one live group, as the driver has them, by name and rank."""
    runtime = spark._jvm.io.sparkcollectives.internal.driver.DriverRuntime
    return {
        (series.name(), series.rank()): [(p.step(), p.value()) for p in series.points()]
        for group in runtime.of(spark._jsc.sc()).coordinator().liveGroups()
        for series in group.reports()
    }


@pytest.mark.classic
def test_numbers_of_any_library_reach_the_driver_while_the_rank_runs(spark, ranks, tmp_path):
    seen = tmp_path / "seen"

    def task(comm, shard):
        if comm.rank == 1:
            comm.report(np.int64(3), loss=np.float32(0.5), step=7)
            comm.report(4, **{"größe/n": torch.tensor(2.0), "loss": -1})
            wait_until(seen.exists)

    expected = {("loss", 1): [(3, 0.5), (4, -1)], ("step", 1): [(3, 7)], ("größe/n", 1): [(4, 2)]}
    with ThreadPoolExecutor() as threads:
        job = threads.submit(ranks.run, task)
        try:
            wait_until(lambda: job.done() or reported(spark) == expected)
            assert reported(spark) == expected
        finally:
            seen.touch()
        job.result()


def test_what_is_not_one_number_is_refused_and_the_rank_goes_on(ranks, size):
    def task(comm, shard):
        for value in ["0.5", None, np.ones(2), torch.ones(2)]:
            with pytest.raises(TypeError, match="'loss' must be one number"):
                comm.report(0, loss=value)
        with pytest.raises(ValueError, match="at most 32 names"):
            comm.report(0, **{f"loss{i}": 1 for i in range(33)})
        return comm.rank

    assert ranks.run(task) == list(range(size))
