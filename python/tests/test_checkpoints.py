"""Checkpoints from Python: over a retry, a killed driver, and a release."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from spark_collectives import Collectives, PythonRankException
from support import driver_environment, wait_until


def test_a_retry_restores_arrays_tensors_and_the_scripts_own_classes(ranks, size):
    @dataclass
    class State:
        weights: object
        tensor: object

    def task(comm, shard):
        import torch

        device = "cpu" if comm.device < 0 else f"cuda:{comm.device}"
        if comm.attempt == 0:
            assert comm.restore() is None
            weights = np.ones((1500, 1000))
            comm.async_().all_reduce(weights)
            tensor = torch.full((3,), comm.rank, device=device)
            comm.checkpoint(State(weights.T, tensor) if comm.rank else None)
            if comm.rank == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            comm.barrier()
        saved = comm.restore()
        if saved is None:
            return None
        assert isinstance(saved, State)
        assert saved.tensor.device == torch.device(device)
        return saved.weights.shape, saved.weights.mean(), saved.tensor.tolist()

    assert ranks.run(task) == [None, *(((1000, 1500), size, [r] * 3) for r in range(1, size))]


def test_a_state_that_does_not_pickle_is_its_ranks_error(ranks):
    with pytest.raises(PythonRankException, match="checkpoint cannot be pickled"):
        ranks.run(lambda comm, shard: comm.checkpoint(threading.Lock() if comm.rank else 1))


def test_the_first_format_still_opens(spark, tmp_path):
    # Those files were written by format 1, and must never be made anew.
    shutil.copytree(Path(__file__).parent / "checkpoints" / "format-1", tmp_path / "old")
    ranks = Collectives.on(spark.range(2)).ranks(2).checkpoint_dir(tmp_path / "old")
    assert ranks.run(lambda comm, shard: comm.restore()) == [
        {"epoch": 2, "rank": r} for r in (0, 1)
    ]


SCRIPT = """
import sys, time
from pathlib import Path
from pyspark.sql import SparkSession
from spark_collectives import Collectives, configure

directory, stops_at = Path(sys.argv[1]), int(sys.argv[2])

def train(comm, shard):
    epoch, total = comm.restore() or (0, 0)
    first = epoch
    while epoch < 5:
        if epoch == stops_at:
            (directory / "stopped").touch()
            time.sleep(600)
        epoch, total = epoch + 1, total + sum(comm.all_gather_object(epoch + comm.rank))
        comm.checkpoint((epoch, total))
    return first, total

spark = configure(SparkSession.builder.master("local[2]")).getOrCreate()
print(Collectives.on(spark.range(2)).checkpoint_dir(directory / "saved").run(train))
"""


@pytest.mark.classic
def test_a_driver_that_is_killed_and_started_again_goes_on(tmp_path):
    environment = driver_environment()
    command = [sys.executable, "-c", SCRIPT, str(tmp_path)]
    with subprocess.Popen([*command, "3"], env=environment, start_new_session=True) as first:
        try:
            wait_until(lambda: (tmp_path / "stopped").exists() or first.poll() is not None, 120)
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    assert (tmp_path / "saved" / "lease").exists()

    second = subprocess.run(
        [*command, "9"], env=environment, check=True, capture_output=True, text=True, timeout=150
    )
    assert second.stdout.splitlines()[-1] == "[(3, 25), (3, 25)]"
