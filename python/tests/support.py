"""What tests share. Executors import it too."""

import os
import pickle
import sys
import time
from pathlib import Path

import numpy as np
import pyspark

BACKEND = os.environ.get("TEST_BACKEND", "cpu")
SCALA = "2.12" if pyspark.__version__.startswith("3.") else "2.13"
SPARK_HOME = Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent)


def values_of(ranks, function, **options):
    """Run map_ranks, and return what the function returned on each rank."""
    backend = BACKEND

    def task(comm, *shards):
        assert comm.backend == backend
        return {"value": [pickle.dumps(function(comm, *shards))]}

    rows = ranks.map_ranks(task, "value binary", **options).collect()
    return [pickle.loads(row.value) for row in rows]


class Library:
    """Moves values between NumPy and one array library."""

    def __init__(self, name):
        self.name = name

    def array(self, values, dtype="float64"):
        if self.name.startswith("torch"):
            import torch

            device = "cuda" if self.name == "torch-cuda" else "cpu"
            return torch.tensor(np.array(values, "float64")).to(getattr(torch, dtype)).to(device)
        if dtype == "bfloat16":
            import ml_dtypes

            dtype = ml_dtypes.bfloat16
        if self.name == "cupy":
            import cupy

            return cupy.asarray(np.array(values, dtype))
        return np.array(values, dtype)

    def check(self, array, expected):
        """Assert that an array is of this library, and on its device, and has these values."""
        assert type(array) is type(self.array([]))
        if self.name.startswith("torch"):
            assert array.is_cuda == (self.name == "torch-cuda")
            array = array.detach().cpu().double().numpy()
        elif self.name == "cupy":
            array = array.get()
        np.testing.assert_array_equal(
            array.astype("float64"), np.array(expected, "float64"), strict=True
        )


def driver_environment():
    """Return the environment of a program that starts its own Spark, apart from any cluster."""
    # A cluster's settings would ask for GPUs, and a Spark Connect client refuses a master.
    inherited = {k: v for k, v in os.environ.items() if k not in ("SPARK_CONF_DIR", "MASTER")}
    return inherited | {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def executor_pid():
    """Return the JVM that started this worker, by way of Spark's daemon."""
    return int(Path(f"/proc/{os.getppid()}/stat").read_text().rsplit(") ", 1)[1].split()[1])


def record_pid(directory, pid=None):
    """Leave a process's number for the driver, which is on the same host."""
    Path(directory, str(pid or os.getpid())).touch()


def await_all_gone(directory, count):
    pids = [int(path.name) for path in Path(directory).iterdir()]
    assert len(pids) == count
    wait_until(lambda: not any(map(is_running, pids)))


def is_staged(comm, array):
    """Reduce an array, and return whether it was copied for that."""
    work = comm.async_().all_reduce(array)
    staged = work._bindings[0].staged
    work.wait()
    return staged


#: What the driver is to do as it unpickles a value.
HOOKS = []


class HookedValue:
    """Unpickles as its value, once it has called and removed the hooks."""

    def __init__(self, value):
        self.value = value

    def __reduce__(self):
        return _call_hooks, (self.value,)


def _call_hooks(value):
    while HOOKS:
        HOOKS.pop()()
    return value
