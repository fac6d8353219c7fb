"""Times a float32 allreduce from Python and from Java, in turns, on the same executors."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pyspark.sql import DataFrame, SparkSession

from spark_collectives import Collectives, Communicator, Shard, configure
from spark_collectives._driver.local_jvm import class_path

SIZES = {8: "8 B", 16 << 10: "16 KiB", 1 << 20: "1 MiB", 16 << 20: "16 MiB", 64 << 20: "64 MiB"}
LARGE = max(SIZES)
KINDS = ["numpy", "allocate", "cupy", "torch"]
BACKEND_KINDS = {"nccl": ["cupy", "torch"], "cpu": ["allocate", "numpy"]}

#: A GPU array is mapped within this many calls.
FIRST_CALLS = 4

#: The shares of --seconds. The JVM's compiler needs a warm-up for each language's path.
WARM_UP_SHARE, TIMING_SHARE = 0.2, 0.6


class Case(NamedTuple):
    kind: str
    nbytes: int

    @property
    def in_java(self) -> "Case":
        """Java's counterpart: a Java array for NumPy's, and else an allocated buffer."""
        return Case("numpy" if self.kind == "numpy" else "allocate", self.nbytes)


class Trial(NamedTuple):
    case: Case
    seconds: float
    is_warm_up: bool = False


def make(kind: str, count: int, comm: Communicator) -> object:
    if kind == "numpy":
        return np.zeros(count, np.float32)
    if kind == "allocate":
        return comm.allocate(np.float32, count)
    if kind == "cupy":
        import cupy

        return cupy.zeros(count, np.float32)
    import torch

    return torch.zeros(count, device="cpu" if comm.device < 0 else f"cuda:{comm.device}")


def time_calls(comm: Communicator, array: object, calls: int) -> list[float]:
    seconds = []
    for _ in range(calls):
        began = time.perf_counter()
        comm.all_reduce(array, "sum")
        seconds.append(time.perf_counter() - began)
    return seconds


def median_call(comm: Communicator, array: object, seconds: float) -> float:
    """Double the number of calls until another batch would be too long, and keep the last."""
    began = time.perf_counter()
    times = time_calls(comm, array, FIRST_CALLS)
    elapsed = np.zeros(1)
    while elapsed[0] < seconds / 2:
        times = time_calls(comm, array, 2 * len(times) if elapsed[0] else FIRST_CALLS)
        elapsed[0] = time.perf_counter() - began
        comm.all_reduce(elapsed, "max")  # All ranks must stop together.
    return statistics.median_high(times)


def python_rank(trials: list[Trial], comm: Communicator, shard: Shard) -> object:
    cases = dict.fromkeys(trial.case for trial in trials)
    arrays = {case: make(case.kind, case.nbytes // 4, comm) for case in cases}
    comm.barrier()  # Ranks take different times to import their libraries.
    medians = [median_call(comm, arrays[trial.case], trial.seconds) for trial in trials]
    return {"trial": np.arange(len(trials), dtype=np.int32), "seconds": medians}


def run_python(empty: DataFrame, ranks: int, trials: list[Trial]) -> DataFrame:
    group = Collectives.on(empty).ranks(ranks)
    return group.map_ranks(partial(python_rank, trials), "trial int, seconds double")


def run_java(empty: DataFrame, ranks: int, trials: list[Trial]) -> DataFrame:
    rows = [[int(case.kind == "numpy"), case.nbytes // 4, seconds] for case, seconds, _ in trials]
    spark = empty.sparkSession
    return DataFrame(spark._jvm.JavaAllReduce.time(empty._jdf, ranks, rows), spark)


def measure(
    spark: SparkSession, ranks: int, cases: list[Case], rounds: int, seconds: float
) -> None:
    java_cases = list(dict.fromkeys(case.in_java for case in cases))
    # Java's rounds come before and after Python's, whose workers are slow to start.
    java_rounds = -(-rounds // 2)
    each = TIMING_SHARE * seconds / (2 * java_rounds * len(java_cases) + rounds * len(cases))
    java = [Trial(case, each) for case in java_cases] * java_rounds
    python = [Trial(case, each) for case in cases] * rounds
    warm_up = WARM_UP_SHARE * seconds
    micros = defaultdict(list)
    for run, trials in [
        (run_java, [Trial(java_cases[0], warm_up, True), *java]),
        (run_python, [Trial(cases[0], warm_up, True), *python]),
        (run_java, java),
    ]:
        rows = run(spark.range(0, 0, 1, ranks), ranks, trials).collect()
        for number, trial in enumerate(trials):
            if not trial.is_warm_up:
                slowest = max(row.seconds for row in rows if row.trial == number)
                micros[run, trial.case].append(1e6 * slowest)
    for case in cases:
        print_row(ranks, case, micros[run_java, case.in_java], micros[run_python, case])


def print_row(ranks: int, case: Case, java: list[float], python: list[float]) -> None:
    cells = [f"{statistics.median(t):.1f} ({min(t):.1f} to {max(t):.1f})" for t in (java, python)]
    first, second = statistics.median(java), statistics.median(python)
    print(
        f"| {ranks} | {case.kind} | {SIZES[case.nbytes]} | {cells[0]} | {cells[1]} "
        f"| {second - first:+.1f} | {second / first:.2f} |",
        flush=True,
    )


def build_jar(directory: str) -> str:
    source = Path(__file__).with_name("JavaAllReduce.java")
    libraries = os.pathsep.join(class_path())
    subprocess.run(["javac", "-proc:none", "-cp", libraries, "-d", directory, source], check=True)
    subprocess.run(["jar", "cf", "java.jar", "JavaAllReduce.class"], cwd=directory, check=True)
    return f"{directory}/java.jar"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[2])
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument(
        "--seconds",
        type=float,
        default=14,
        help="about how long calls are made, for each number of ranks (default: %(default)s)",
    )
    parser.add_argument(
        "--arrays",
        nargs="+",
        choices=KINDS,
        help="the arrays to time (default: those that suit the backend)",
    )
    parser.add_argument(
        "--large",
        nargs="+",
        choices=[*KINDS, "none"],
        help="the arrays to time at 64 MiB (default: as at the other sizes)",
    )
    parser.add_argument("--java-jar", help="JavaAllReduce, built beforehand, if there is no JDK")
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.seconds, *arguments.ranks) <= 0:
        parser.error("--ranks, --rounds and --seconds must be positive")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory() as directory:
        builder = (
            SparkSession.builder.config("spark.jars", arguments.java_jar or build_jar(directory))
            .config("spark.ui.showConsoleProgress", "false")
            # Spark ends an idle worker with a signal, which a client of MPS must never get.
            .config("spark.python.worker.reuse", "false")
        )
        if "MASTER" in os.environ:
            builder = builder.master(os.environ["MASTER"])
        spark = configure(builder).getOrCreate()
        probe = Collectives.on(spark.range(0)).ranks(arguments.ranks[0])
        backend = probe.map_ranks(lambda comm, _: {"b": [comm.backend]}, "b string").collect()[0].b
        kinds = arguments.arrays or BACKEND_KINDS[backend]
        cases = [Case(kind, nbytes) for nbytes in SIZES if nbytes < LARGE for kind in kinds]
        cases += [Case(kind, LARGE) for kind in arguments.large or kinds if kind != "none"]
        print(f"Microseconds a call on {backend}: the median of the rounds, and their range.\n")
        print("| ranks | array | size | Java | Python | difference | ratio |")
        print("|---|---|---|---|---|---|---|")
        for ranks in arguments.ranks:
            measure(spark, ranks, cases, arguments.rounds, arguments.seconds)
        spark.stop()


if __name__ == "__main__":
    main()
