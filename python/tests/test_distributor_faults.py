"""Faults in torch's own process groups.

They need a short stallTimeout and lose executors, so a driver in another process runs them.
TEST_SCHEDULING chooses its mode.
"""

import html
import os
import re
import sys
import threading
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context as multiprocessing_context
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from pyspark import cloudpickle
from pyspark.sql import SparkSession

import support
import trainings
from spark_collectives import (
    CollectiveMismatchException,
    CollectiveTimeoutException,
    PythonRankException,
    configure,
)
from spark_collectives.torch import TorchDistributor, get_context
from trainings import DEVICE, ON_GPU

pytestmark = pytest.mark.classic

STALL_SECONDS = 5
BACKEND = "nccl2?" if ON_GPU else "gloo"


def start_driver(log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_SCALA_VERSION": support.SCALA}
    (
        configure(SparkSession.builder)
        .master(os.environ.get("MASTER", "local-cluster[3,1,1024]"))
        .config("spark.ui.port", "0")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.collectives.stallTimeout", f"{STALL_SECONDS}s")
        .config("spark.collectives.scheduling", os.environ.get("TEST_SCHEDULING", "gang"))
        .getOrCreate()
    )


def run_in_driver(pickled):
    function, arguments, size, timeout = cloudpickle.loads(pickled)
    size = min(size, int(SparkSession.active().conf.get("spark.cores.max", "3")))
    distributor = TorchDistributor(size, local_mode=False, use_gpu=ON_GPU).timeout(timeout)
    return distributor.run(function, *arguments)


def read_tab():
    """Return the page of the newest group."""
    root = SparkSession.active().sparkContext.uiWebUrl
    open_url = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    groups = open_url(f"{root}/collectives/").read().decode()
    link = max(
        re.findall(r'"(/collectives/[^"]*stage=(\d+)[^"]*)"', groups), key=lambda m: int(m[1])
    )
    return html.unescape(open_url(root + html.unescape(link[0])).read().decode())


def stop_driver():
    SparkSession.active().stop()


class Driver:
    def __init__(self, log):
        self._log = log
        self._read = 0
        self.pool = ProcessPoolExecutor(1, multiprocessing_context("spawn"), start_driver, (log,))

    def run(self, function, *arguments, size=2, timeout=60):
        self._read = self._log.stat().st_size if self._log.exists() else 0
        call = cloudpickle.dumps((function, arguments, size, timeout))
        try:
            return self.pool.submit(run_in_driver, call).result()
        finally:
            print(self.log)

    @property
    def log(self):
        """What the driver has written during the last run."""
        return self._log.read_bytes()[self._read :].decode(errors="replace")


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    other = Driver(tmp_path_factory.mktemp("driver") / "log")
    with other.pool:
        yield other
        other.pool.submit(stop_driver).result()


def assert_all_gone_after(attempts, directory):
    started = list(directory.glob("pid-*"))
    assert {int(each.name.split("-")[1]) for each in started} == set(range(attempts))
    support.wait_until(
        lambda: not any(support.is_running(int(each.read_text())) for each in started)
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (
            "a step fewer",
            r"rank 1 .* (returned|destroyed its process group) without operation \d+ of the "
            rf"default {BACKEND} group, all_reduce\(49 float32\), which rank 0 .* has called",
        ),
        ("another layer", r"(?s)The model of rank 1 differs.*with sizes \[9, 4\]"),
        (
            "another size",
            r"rank 0 called all_reduce\(1000000 float32\), rank 1 called all_reduce\(2000000 float",
        ),
        ("barrier", r"rank 0 called all_reduce, rank 1 called barrier"),
    ],
)
def test_a_mismatch_is_named_with_its_call_and_not_retried(driver, tmp_path, fault, message):
    with pytest.raises(CollectiveMismatchException, match=message):
        driver.run(trainings.with_fault, tmp_path, fault)

    assert_all_gone_after(1, tmp_path)


def test_a_rank_that_checkpoints_a_step_early_is_a_mismatch(driver):
    def train():
        rank, _ = trainings.start()
        for _ in range(3 - rank):
            dist.all_reduce(torch.ones(5, device=DEVICE))
        get_context().report(0, accuracy=0.5)
        get_context().checkpoint(None)

    with pytest.raises(CollectiveMismatchException) as caught:
        driver.run(train)

    assert re.search(rf"rank 1 at operation 3 of the default {BACKEND} group", str(caught.value))
    assert re.search(r"waits for rank 0 at operation 1, checkpoint at test_dis", str(caught.value))
    page = driver.pool.submit(read_tab).result()
    assert "#3 all_reduce(5 float32)" in page
    assert "accuracy" in page


def test_a_rank_that_sleeps_is_late_for_its_subgroup_and_its_stack_is_logged(driver):
    def train():
        _, is_last = trainings.start()
        group = dist.new_group([0, dist.get_world_size() - 1])
        if group == dist.GroupMember.NON_GROUP_MEMBER:
            time.sleep(600)  # Nobody waits for it.
        for number in range(2):
            if is_last and number:
                trainings.sleep_in_loader()
            dist.all_reduce(torch.ones(3, device=DEVICE), group=group)

    with pytest.raises(CollectiveTimeoutException) as caught:
        driver.run(train, size=3, timeout=4)

    last = 1 if ON_GPU else 2
    assert re.match(rf"rank {last} [^,]*,? ?[^,]* did not arrive within", str(caught.value))
    assert re.search(rf"operation 2 of {BACKEND} group 1, all_reduce\(3 float32", str(caught.value))
    assert re.search(rf"(?s)Python stack of rank {last} .*in sleep_in_loader", driver.log)


def test_an_exception_is_the_drivers_error_and_leaves_no_process(driver, tmp_path):
    def fail():
        import subprocess

        trainings.note(tmp_path, "pid-0-child", subprocess.Popen(["sleep", "600"]).pid)
        trainings.raise_error()

    with pytest.raises(PythonRankException) as caught:
        driver.run(trainings.with_fault, tmp_path, fail, size=3)

    assert re.search(
        rf"(?s)^On rank {1 if ON_GPU else 2}:.*in raise_error.*ValueError: this batch is bad",
        str(caught.value),
    )
    assert_all_gone_after(1, tmp_path)


def test_what_is_no_fault_passes(driver):
    def train():
        rank, _ = trainings.start()
        # More calls between two reports than torch's recorder holds.
        for _ in range(30):
            dist.all_reduce(torch.ones(1, device=DEVICE))
        # Messages, and sizes that may differ.
        (dist.recv if rank else dist.send)(torch.ones(1, device=DEVICE), 1 - rank)
        shares = [1, 1] if rank else [3, 1]
        sent = torch.ones(sum(shares), device=DEVICE)
        dist.all_to_all_single(torch.empty_like(sent), sent, shares, shares)
        # Each rank waits for the other in a different group, one of them on another thread.
        side = dist.new_group(backend="gloo")

        def meet():
            time.sleep(2 * rank)
            dist.barrier(side)

        thread = threading.Thread(target=meet)
        thread.start()
        time.sleep(2 * (1 - rank))
        dist.all_reduce(torch.ones(1, device=DEVICE))
        # Rank 0 writes for a while, when its last call has ended but is not yet retired.
        get_context().checkpoint(None if rank else trainings.SlowToPickle())
        thread.join()
        assert sum(torch.utils.data.DataLoader(range(4), num_workers=1)) == 6
        # Each rank goes on in a world of its own, under the same name.
        store = dist.distributed_c10d._get_default_store() if rank else None
        dist.destroy_process_group()
        time.sleep(0.5 * rank)
        assert store is None or store.add("outlives rank 0's group", 1) == 1
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
        for _ in range(1 + rank):
            dist.barrier()
        return get_context().attempt

    def with_short_recorder():
        os.environ["TORCH_FR_BUFFER_SIZE"] = "8"
        return train()

    assert driver.run(with_short_recorder) == 0


def test_a_torch_that_cannot_be_watched_says_so_once_and_its_death_is_found(driver):
    def train():
        os.environ["TORCH_FR_BUFFER_SIZE"] = "0"
        _, is_last = trainings.start()
        if is_last and get_context().attempt == 0:
            os.abort()
        dist.barrier()
        return get_context().attempt

    assert driver.run(train) == 1
    assert re.search(r"(?s)rank 1 .* training process crashed.*in train", driver.log)
    assert driver.log.split("process crashed")[-1].count("cannot watch the calls of this") == 1


@pytest.mark.gpu
def test_a_rank_is_late_for_the_call_that_makes_the_communicator(driver):
    def train():
        if trainings.start()[1]:
            trainings.sleep_in_loader()
        dist.all_reduce(torch.ones(3, device=DEVICE))

    with pytest.raises(
        CollectiveTimeoutException, match=r"(?s)^rank 1 .* operation 1 .*in sleep_in"
    ):
        driver.run(train, timeout=4)


@pytest.mark.gpu
def test_the_jvm_stays_off_the_gpu_and_the_agent_out_of_graph_captures(driver):
    def train():
        trainings.start()
        total = torch.zeros(1, device=DEVICE)
        for _ in range(20):
            dist.all_reduce(torch.ones(1, device=DEVICE))
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                total += 1
                time.sleep(0.07)
            graph.replay()
        pids = os.getpid(), trainings.executor_pid()
        return total.item(), ["libcuda." in Path(f"/proc/{pid}/maps").read_text() for pid in pids]

    assert driver.run(train) == (20, [True, False])


@pytest.fixture(scope="module")
def undisturbed(driver, tmp_path_factory):
    return driver.run(trainings.resuming, tmp_path_factory.mktemp("undisturbed"), [])


KILLED = r"rank 1 .* process was killed by signal 9"


@pytest.mark.parametrize(
    "causes",
    [
        {
            trainings.kill_process: KILLED,
            trainings.KillsWhenPickled: KILLED,
            trainings.kill_executor: r"rank 1 .* was lost",
        },
        {
            trainings.silence_links: rf"All ranks arrived at .* {BACKEND} group.* not moved",
            trainings.hold_gil: r"(?s)rank 1 .* hangs while it holds the GIL.*in hold_gil",
        },
    ],
    ids=["killed", "silent"],
)
def test_a_training_goes_on_from_its_checkpoints_to_the_same_bits(
    driver, undisturbed, tmp_path, causes
):
    faults = list(causes)

    assert driver.run(trainings.resuming, tmp_path, faults) == undisturbed

    verdicts = re.split(r"The group of stage .*? failed: ", driver.log)[1:]
    assert len(verdicts) == len(causes)
    for attempt, (verdict, cause) in enumerate(zip(verdicts, causes.values(), strict=True)):
        assert re.match(cause, verdict)
        # The step in which the fault came is the first of the next attempt, on both ranks.
        firsts = [(tmp_path / f"first-{attempt + 1}-{rank}").read_text() for rank in range(2)]
        assert firsts == 2 * [str(2 * attempt + 1)]
    assert_all_gone_after(len(faults) + 1, tmp_path)
