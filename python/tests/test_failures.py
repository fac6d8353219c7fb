"""A rank that raises, dies, lags or is cancelled, and what is left of the workers afterwards."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from spark_collectives import (
    CollectiveMismatchException,
    CollectiveTimeoutException,
    LocalGroup,
    PythonRankException,
    RankedDataset,
    collective_errors,
)
from support import (
    BACKEND,
    Library,
    await_all_gone,
    executor_pid,
    record_pid,
    values_of,
    wait_until,
)

ON_DEVICE = Library("cupy" if BACKEND == "nccl" else "numpy")


def test_an_exception_is_the_cause_and_no_worker_stays(ranks, size, tmp_path):
    def mean_of(values):
        return sum(values) / len(values)

    def task(comm, shard):
        record_pid(tmp_path)
        record_pid(tmp_path, subprocess.Popen(["sleep", "600"]).pid)
        comm.barrier()
        if comm.rank == 0:
            comm.all_reduce(ON_DEVICE.array(np.ones(1_000_000)))
        elif comm.rank == 1:
            mean_of(shard.to_numpy("id").tolist())
        time.sleep(600)

    with pytest.raises(PythonRankException) as caught, collective_errors():
        values_of(ranks, task)

    assert str(caught.value).startswith("Traceback (most recent call last):")
    assert "in mean_of" in str(caught.value)
    assert str(caught.value).endswith("ZeroDivisionError: division by zero")
    await_all_gone(tmp_path, 2 * size)


def test_a_result_that_does_not_fit_fails_the_job(ranks):
    with pytest.raises(Exception, match=r"Column 'x' of the result does not fit .* int32"):
        ranks.map_ranks(lambda comm, shard: {"x": ["one"]}, "x int").collect()


def test_a_mismatch_fails_the_job_even_if_it_is_caught(run):
    def task(comm):
        with contextlib.suppress(CollectiveMismatchException):
            comm.all_reduce(np.ones(3 + (comm.rank > 0)))

    at = rf", SUM\) at test_failures.py:{task.__code__.co_firstlineno + 2} "
    with (
        pytest.raises(CollectiveMismatchException, match=rf"(?s)3 FLOAT64{at}.*4 FLOAT64{at}"),
        collective_errors(),
    ):
        run(task)


def in_a_group(comm):
    with comm.group():
        comm.broadcast(np.ones(2))


@pytest.mark.classic
@pytest.mark.parametrize(
    ("function", "call", "offset"),
    [
        ("all_reduce", lambda comm: comm.all_reduce(np.ones(2)), 0),
        ("all_gather", lambda comm: comm.async_().all_gather(np.ones(2)).wait(), 0),
        ("split", lambda comm: comm.split(0), 0),
        ("group", in_a_group, 1),
    ],
)
def test_a_mismatch_names_the_line_of_each_side(function, call, offset):
    def task(comm):
        comm.barrier() if comm.rank else call(comm)

    with pytest.raises(CollectiveMismatchException) as caught:
        LocalGroup.run(2, task)

    assert (
        f"rank 0 called {function} at test_failures.py:{call.__code__.co_firstlineno + offset}, "
        f"rank 1 called barrier at test_failures.py:{task.__code__.co_firstlineno + 1}."
    ) in str(caught.value)


def test_a_call_that_others_never_make_names_its_line(run):
    def task(comm):
        comm.rank or comm.barrier()

    site = rf"barrier\(\) at test_failures.py:{task.__code__.co_firstlineno + 1}"
    with pytest.raises(CollectiveMismatchException, match=site), collective_errors():
        run(task)


def test_a_late_rank_is_named(ranks):
    def task(comm, shard):
        time.sleep(600) if comm.rank == 1 else comm.barrier()

    with (
        pytest.raises(CollectiveTimeoutException, match=r"rank 1 .* did not arrive within"),
        collective_errors(),
    ):
        values_of(ranks.timeout(1), task)


@pytest.mark.parametrize("victim", ["worker", "executor"])
def test_a_process_that_is_killed_in_a_call_is_a_lost_rank(ranks, tmp_path, victim):
    def task(comm, shard):
        total = ON_DEVICE.array(np.ones(1_000_000))
        if comm.attempt == 0:
            record_pid(tmp_path)
            comm.all_reduce(total)
            if comm.rank != 1:
                # Only the loss itself can end this attempt, for these ranks never arrive.
                time.sleep(600)
            target = os.getpid() if victim == "worker" else executor_pid()
            threading.Timer(0.3, os.kill, (target, signal.SIGKILL)).start()
        comm.all_reduce(total)
        return comm.attempt, float(total[-1])

    results = values_of(ranks, task)

    assert results == [(1, len(results))] * len(results)
    await_all_gone(tmp_path, len(results))


def interrupt_once_all_ranks_run(action, size, directory):
    def task(comm, shard):
        record_pid(directory)
        if comm.rank != 0:
            time.sleep(600)
        comm.barrier()

    def press_ctrl_c():
        wait_until(lambda: len(list(directory.iterdir())) == size)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        action(task)
    await_all_gone(directory, size)


@pytest.mark.classic
def test_ctrl_c_on_the_driver_ends_all_ranks(spark, ranks, run, size, tmp_path):
    with ThreadPoolExecutor(1) as bystander:
        # A thread's properties last as long as its connection to the JVM.
        bystander.submit(spark.sparkContext.setLocalProperty, "owner", "bystander").result()

        interrupt_once_all_ranks_run(partial(values_of, ranks), size, tmp_path)

        assert run(lambda comm: comm.rank) == list(range(size))
        owner = bystander.submit(spark.sparkContext.getLocalProperty, "owner")
        assert owner.result() == "bystander"


@pytest.mark.connect
@pytest.mark.parametrize("action", [values_of, RankedDataset.run], ids=["map_ranks", "run"])
def test_ctrl_c_on_a_client_ends_all_ranks(action, ranks, run, size, tmp_path, request):
    # A shell's background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(partial(signal.signal, signal.SIGINT, before))

    interrupt_once_all_ranks_run(partial(action, ranks), size, tmp_path)

    assert run(lambda comm: comm.rank) == list(range(size))


def test_a_forked_child_cannot_use_the_communicator(run):
    def task(comm):
        child = os.fork()
        if child == 0:
            try:
                comm.barrier()
            except RuntimeError as error:
                os._exit(7 if "forked process" in str(error) else 1)
            os._exit(0)
        comm.barrier()
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    assert set(run(task)) == {7}
