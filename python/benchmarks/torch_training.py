"""Times training under our TorchDistributor, beside torchrun and PySpark's class."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

WARM_STEPS = 5
PIXELS = 784
#: Its sum and the labels' show that an epoch had the right rows.
CHECKED_PIXEL = 406
GPT2_SIZES = {
    "small": ({}, (8, 512)),
    "tiny": ({"n_layer": 1, "n_embd": 24, "vocab_size": 64}, (2, 8)),
}
Figures = dict[str, Any]
Batches = Iterable[Iterable[torch.Tensor]]


@contextmanager
def process_group(on_gpu: bool) -> Iterator[torch.device]:
    device = torch.device("cpu")
    if on_gpu:
        # Under torchrun, ranks may share a GPU as the executors do.
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if on_gpu else "gloo")
    torch.manual_seed(0)
    yield device
    dist.destroy_process_group()


def gpt2(on_gpu: bool, size: str, steps: int) -> Figures:
    """Train on random tokens, from random weights."""
    from transformers import GPT2Config, GPT2LMHeadModel

    settings, shape = GPT2_SIZES[size]
    with process_group(on_gpu) as device:
        with device:
            config = GPT2Config(**settings)
            network = GPT2LMHeadModel(config)
            tokens = torch.randint(config.vocab_size, (dist.get_world_size(), *shape))
        model, tokens = DistributedDataParallel(network), tokens[dist.get_rank()]
        optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
        losses, ends = [], []
        for _ in range(steps):
            with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu):
                loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
            ends.append(time.time())
        free, total = torch.cuda.mem_get_info() if on_gpu else (0, 0)
        dist.barrier()  # So that no rank has left when rank 0 looks.
        return {"losses": losses, "ends": ends, "used": total - free}


def epochs(device: torch.device, loaders: dict[str, Callable[[], Batches]], turns: int) -> Figures:
    """Time epochs of each loader, with a small classifier to train and without."""
    layers = torch.nn.Linear(PIXELS, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10)
    model = DistributedDataParallel(torch.nn.Sequential(*layers).to(device))
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def epoch(loader: Batches, trains: bool) -> tuple[float, int]:
        began, total = time.perf_counter(), torch.zeros((), dtype=torch.int64, device=device)
        for batch in loader:
            x, y = (each.to(device, non_blocking=True) for each in batch)
            total += (x[:, CHECKED_PIXEL] + y).sum()
            if trains:
                torch.nn.functional.cross_entropy(model(x / 255), y.long()).backward()
                optimizer.step()
                optimizer.zero_grad()
        dist.all_reduce(total)
        checksum = int(total)
        return 1e3 * (time.perf_counter() - began), checksum

    figures: Figures = {}
    for name, make in loaders.items():
        loader = make()
        epoch(islice(loader, 1), trains=True)
        figures.setdefault("first", time.time())
        for trains in (True, False):
            figures[name, trains] = [epoch(loader, trains) for _ in range(turns)]
    return figures


def our_epochs(on_gpu: bool, batch_size: int, turns: int) -> Figures:
    from spark_collectives.torch import get_context

    with process_group(on_gpu) as device:
        load = partial(get_context().data_loader, ["pixels", "label"], batch_size, shuffle=True)
        loaders = {
            "resident": load,
            "streamed": partial(load, max_device_bytes=0),
            "listed": lambda: list(load()),
        }
        return epochs(device, loaders, turns)


def pyspark_epochs(on_gpu: bool, batch_size: int, turns: int, row_counts: list[int]) -> Figures:
    from pyspark.ml.torch.distributor import _get_spark_partition_data_loader as partition

    rows = row_counts[int(os.environ["NODE_RANK"])]

    def tensors() -> Batches:
        x, y = next(iter(partition(rows, rows, num_workers=0)))
        return DataLoader(TensorDataset(x, y), batch_size, shuffle=True, pin_memory=on_gpu)

    with process_group(on_gpu) as device:
        loaders = {"partition": partial(partition, rows, batch_size), "tensors": tensors}
        return epochs(device, loaders, turns)


@contextmanager
def torchrun(
    ranks: int, environment: dict[str, str], *work: object
) -> Iterator[Callable[[], Figures]]:
    """Start ranks, which import their libraries meanwhile. The result has them run ``gpt2``."""
    with tempfile.TemporaryDirectory() as directory:
        launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        rank = [f"--nproc-per-node={ranks}", __file__, "--as-rank", directory, json.dumps(work)]
        process = subprocess.Popen(
            [sys.executable, *launch, *rank], env=os.environ | environment, stdout=sys.stderr
        )

        def run() -> Figures:
            Path(directory, "go").touch()
            if process.wait():
                raise SystemExit("torchrun failed.")
            return json.loads(Path(directory, "result").read_text())

        try:
            yield run
        finally:
            process.terminate()
            process.wait()


def rank_of_torchrun(directory: str, work: str) -> None:
    from transformers import GPT2LMHeadModel  # noqa: F401

    while Path(directory).exists() and not Path(directory, "go").exists():
        time.sleep(0.05)
    figures = gpt2(*json.loads(work))
    if os.environ["RANK"] == "0":
        Path(directory, "result").write_text(json.dumps(figures))


def launched(run: Callable[[], Figures]) -> Figures:
    """Add the time of the start. The driver's clock must be that of rank 0."""
    began = time.time()
    return run() | {"began": began}


def show(work: str, peer: str, ours: list[float], theirs: list[float]) -> None:
    def cell(values: list[float]) -> str:
        spread = f" ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else ""
        return f"{statistics.median(values):.1f}{spread}"

    ratio = statistics.median(theirs) / statistics.median(ours)
    print(f"| {work} | {cell(ours)} | {peer} | {cell(theirs)} | {ratio:.3f} |", flush=True)


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        # Here, since the ranks of torchrun run this file too.
        from pyspark.ml.torch.distributor import TorchDistributor as Theirs
        from pyspark.sql import SparkSession

        from spark_collectives import configure
        from spark_collectives.torch import TorchDistributor as Ours

        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = SparkSession.builder.config("spark.ui.showConsoleProgress", "false")
        if "MASTER" in os.environ:
            builder = builder.master(os.environ["MASTER"])
        self.spark = configure(builder).getOrCreate()
        self.options = options
        self.on_gpu = self.spark.conf.get("spark.task.resource.gpu.amount", None) is not None
        self.ours, self.theirs = (
            partial(kind, options.ranks, local_mode=False, use_gpu=self.on_gpu)
            for kind in (Ours, Theirs)
        )

    def run(self) -> None:
        only = self.options.only
        if only == "epoch":
            self.epoch(*self.images())
            return
        prefix, settings = "spark.executorEnv.", self.spark.sparkContext.getConf().getAll()
        environment = {k.removeprefix(prefix): v for k, v in settings if k.startswith(prefix)}
        work = self.on_gpu, self.options.size, WARM_STEPS + self.options.steps
        with torchrun(self.options.ranks, environment, *work) as run:
            # Neither class is to pay for starting the executors and Python's daemons.
            self.spark.sparkContext.range(self.options.ranks, numSlices=self.options.ranks).sum()
            images = None if only else self.images()
            alone = run()

        ours = launched(lambda: self.ours().run(gpt2, *work))
        check_losses(ours, alone)
        show("a GPT-2 step, ms", "torchrun", step_millis(ours), step_millis(alone))
        if self.on_gpu:
            used = ([each["used"] / 2**20] for each in (ours, alone))
            show("memory in use on the GPU, MiB", "torchrun", *used)
        if images:
            self.epoch(*images)
        theirs = launched(lambda: self.theirs().run(gpt2, *work[:2], 1))
        check_losses(theirs, alone)
        waits = ([1e3 * (each["ends"][0] - each["began"])] for each in (ours, theirs))
        show("to the end of GPT-2's first step, ms", "PySpark's class", *waits)

    def images(self) -> tuple[Any, list[int], int]:
        """Return cached rows in a partition for each rank, their counts, and their checksum."""
        if self.options.input:
            images = self.spark.read.parquet(self.options.input).select("pixels", "label")
        else:
            pixels = f"transform(sequence(1, {PIXELS}), i -> smallint(pmod(hash(id, i), 256)))"
            images = self.spark.range(self.options.rows).selectExpr(
                f"{pixels} pixels", "int(id % 10) label"
            )
        # PySpark's class needs such partitions, and gets them for nothing.
        images = images.repartition(self.options.ranks).cache()
        rows = images.selectExpr(
            "spark_partition_id()", f"pixels[{CHECKED_PIXEL}] + label"
        ).collect()
        counts = Counter(partition for partition, _ in rows)
        row_counts = [counts[rank] for rank in range(self.options.ranks)]
        if len({math.ceil(count / self.options.batch_size) for count in row_counts}) > 1:
            raise SystemExit(
                f"PySpark's class would hang on {row_counts} rows. Change --batch-size."
            )
        return images, row_counts, sum(value for _, value in rows)

    def epoch(self, images: Any, row_counts: list[int], checksum: int) -> None:
        work = self.on_gpu, self.options.batch_size, self.options.turns
        ours = launched(lambda: self.ours().with_data(images).run(our_epochs, *work))
        theirs = launched(
            lambda: self.theirs()._train_on_dataframe(pyspark_epochs, images, *work, row_counts)
        )

        def millis(figures: Figures, name: str, trains: bool) -> list[float]:
            if any(found != checksum for _, found in figures[name, trains]):
                raise SystemExit(f"The rows of the loader '{name}' are not those of the input.")
            return [time for time, _ in figures[name, trains]]

        waits = ([1e3 * (each["first"] - each["began"])] for each in (ours, theirs))
        show("from a DataFrame to the end of the first step, ms", "PySpark's class", *waits)
        for trains, kind in ((True, "an epoch of training"), (False, "an epoch's batches alone")):
            for name, own, peer in (
                ("partition", "resident", "PySpark's DataLoader"),
                ("tensors", "resident", "a DataLoader of tensors"),
                ("tensors", "streamed", "a DataLoader of tensors"),
            ):
                times = millis(ours, own, trains), millis(theirs, name, trains)
                show(f"{kind}, {own}, ms", peer, *times)
        # No loader can beat this.
        times = millis(ours, "resident", True), millis(ours, "listed", True)
        show("an epoch of training, resident, ms", "a list of ready batches", *times)


def step_millis(figures: Figures) -> list[float]:
    ends = figures["ends"][WARM_STEPS - 1 :]
    return [1e3 * (end - start) for start, end in pairwise(ends)]


def check_losses(found: Figures, wanted: Figures) -> None:
    """Only the first few, since a GPU's sums differ from run to run."""
    pairs = zip(found["losses"][:WARM_STEPS], wanted["losses"], strict=False)
    if not all(math.isclose(*pair, rel_tol=1e-2) for pair in pairs):
        raise SystemExit(f"The losses {found['losses']} are not torchrun's {wanted['losses']}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["gpt2", "epoch"], help="default: both")
    parser.add_argument("--size", choices=GPT2_SIZES, default="small", help="of GPT-2")
    parser.add_argument("--input", help="Fashion-MNIST as Parquet (default: --rows random images)")
    numbers = {"--ranks": 2, "--steps": 40, "--rows": 60_000, "--batch-size": 256, "--turns": 3}
    for flag, default in numbers.items():
        parser.add_argument(flag, type=int, default=default, help="default: %(default)s")
    parser.add_argument("--as-rank", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if min(getattr(options, flag[2:].replace("-", "_")) for flag in numbers) <= 0:
        parser.error("all numbers must be positive")
    if options.as_rank:
        rank_of_torchrun(*options.as_rank)
        return
    benchmark = Benchmark(options)
    print("| work | ours | peer | the peer's | ratio |\n|---|---|---|---|---|", flush=True)
    benchmark.run()
    benchmark.spark.stop()


if __name__ == "__main__":
    main()
