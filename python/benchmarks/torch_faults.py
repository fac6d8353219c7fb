"""Times how soon TorchDistributor names each fault, beside PySpark's class.

The trainings are those of the tests, on 2 ranks. TEST_BACKEND=nccl puts them on GPUs. The executors
must be on the driver's host, and one is killed for each class.
"""

import argparse
import os
import re
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from pyspark.ml.torch.distributor import TorchDistributor as PySparkDistributor
from pyspark.sql import SparkSession

from spark_collectives import CollectiveException, PythonRankException, configure
from spark_collectives.torch import TorchDistributor

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
trainings = import_module("trainings")

CLASSES: dict[str, Any] = {"ours": TorchDistributor, "PySpark's": PySparkDistributor}
FAULTS = {
    "a step fewer": "a step fewer",
    "a layer of another size": "another layer",
    "an allreduce of another size": "another size",
    "barrier where others reduce": "barrier",
    "an exception": trainings.raise_error,
    "a killed process": trainings.kill_process,
    "a killed executor": trainings.kill_executor,
    "a silent link": trainings.silence_links,
    "a hang with the GIL": trainings.hold_gil,
    "a sleeping rank": trainings.sleep_in_loader,
}


def time_fault(spark: SparkSession, kind: str, name: str, patience: float) -> None:
    """Print the time from the fault to the driver's exception."""
    tag = f"{kind} {name}"
    spark.sparkContext.setJobGroup(tag, tag)
    ended, cancelled = threading.Event(), threading.Event()
    with tempfile.TemporaryDirectory() as directory:
        fault = Path(directory, "fault")

        def give_up() -> None:
            while not ended.wait(0.1):
                if fault.exists() and time.time() - fault.stat().st_mtime > patience:
                    cancelled.set()
                    spark.sparkContext.cancelJobGroup(tag)
                    return

        threading.Thread(target=give_up, daemon=True).start()
        try:
            distributor = CLASSES[kind](2, False, trainings.ON_GPU)
            distributor.run(trainings.with_fault, directory, FAULTS[name])
            outcome = "no error"
        except Exception as error:
            outcome = summary(error)
        ended.set()
        seconds = f"{time.time() - float(fault.read_text()):.2f}" if fault.exists() else "never hit"
    if cancelled.is_set():
        seconds, outcome = f"over {patience:g}", "still waiting"
    print(f"| {name} | {kind} | {seconds} | {outcome} |", flush=True)


def summary(error: Exception) -> str:
    text = str(error)
    lines = text.splitlines()
    # PySpark's errors wrap a task's.
    wrapped = re.search(r"(?m)^RuntimeError: .*|ExecutorLostFailure \(.*?\)", text)
    if isinstance(error, CollectiveException):
        line = lines[-1 if isinstance(error, PythonRankException) else 0]
    else:
        line = wrapped[0] if wrapped else lines[0]
    return f"{type(error).__name__}: {line[:200]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classes", nargs="+", choices=list(CLASSES), default=list(CLASSES))
    parser.add_argument("--faults", nargs="*", choices=list(FAULTS), default=list(FAULTS))
    parser.add_argument(
        "--limit", type=int, default=5, help="seconds of stallTimeout; timeout is twice that"
    )
    parser.add_argument(
        "--patience", type=float, default=30, help="seconds until a run is given up"
    )
    parser.add_argument("--at-once", type=int, default=1, help="faults, on 2 executors each")
    options = parser.parse_args()
    os.environ["PYSPARK_PYTHON"] = sys.executable
    spark = (
        configure(SparkSession.builder)
        .master(os.environ.get("MASTER", "local-cluster[2,1,1024]"))
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.collectives.timeout", f"{2 * options.limit}s")
        .config("spark.collectives.stallTimeout", f"{options.limit}s")
        # So that the first verdict is the job's error.
        .config("spark.stage.maxConsecutiveAttempts", "1")
        .getOrCreate()
    )
    slots = 2 * options.at_once
    spark.range(0, slots, 1, slots).mapInArrow(lambda rows: rows, "id long", True).count()

    print("| fault | class | seconds | what the driver says |\n|---|---|---|---|", flush=True)
    with ThreadPoolExecutor(options.at_once) as pool:
        runs = [
            pool.submit(time_fault, spark, kind, name, options.patience)
            for kind in options.classes
            for name in options.faults
        ]
        for run in runs:
            run.result()
    spark.stop()


if __name__ == "__main__":
    main()
