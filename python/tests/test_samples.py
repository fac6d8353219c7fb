"""The Python blocks of the README and the manual. A new block is found by itself."""

import ast
import importlib
import re
from unittest.mock import Mock

import pytest
from pyspark.sql import SparkSession

import spark_collectives
from manual import CHECKOUT, CONTEXT, Sample, samples_of
from spark_collectives import Collectives, Communicator, RankedDataset, Shard
from spark_collectives._arrays.rank_device import RankDevice

#: Blocks that show another library are not run.
OTHER_LIBRARY = re.compile(r"^(import|from) (horovod|pyspark\.ml\.torch)", re.MULTILINE)

RANK_CONTEXT = """
import torch
from spark_collectives.torch import device

batches = [(torch.ones(4, 2).to(device(comm)), torch.tensor([0, 1, 2, 0]).to(device(comm)))]
"""


PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
SAMPLES = [sample for page in PAGES for sample in samples_of(page)]


def unknown_names(sample):
    """Return what a block asks of our package, or of its usual variables, that is not there."""
    nodes = list(ast.walk(ast.parse(sample.source, sample.page)))
    ours = {
        "spark_collectives": spark_collectives,
        "comm": Communicator(Mock(device=RankDevice(None)), 0, 0, 1, 0),
        "shard": Shard(Mock(), 0, 0),
        "ranks": RankedDataset,
    }
    asked = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("spark_collectives"):
            module = importlib.import_module(node.module)
            for alias in node.names:
                ours[alias.asname or alias.name] = getattr(module, alias.name, None)
                asked.append((node.lineno, module, alias.name))
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in ours:
            asked.append((node.lineno, ours[node.value.id], node.attr))
    return [
        f"{sample.page}:{line}: {name}" for line, owner, name in asked if name not in dir(owner)
    ]


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_a_block_compiles_and_names_what_exists(sample):
    compile(sample.source, sample.page, "exec")
    assert unknown_names(sample) == []


def test_blocks_are_found_and_a_wrong_name_is_reported():
    assert "README.md" in {sample.page for sample in SAMPLES}
    wrong = "from spark_collectives import Reduction as R, start\ncomm.allreduce(R.sum, R.avg)"
    assert sorted(unknown_names(Sample("page.md", 7, wrong))) == [
        "page.md:7: start",
        "page.md:8: allreduce",
        "page.md:8: avg",
    ]


@pytest.fixture
def driver_names(spark, size, monkeypatch):
    """Makes a block's session the shared one, whose slots may be fewer than the block asks for."""
    with_ranks = RankedDataset.ranks
    monkeypatch.setattr(RankedDataset, "ranks", lambda self, n: with_ranks(self, min(n, size)))
    monkeypatch.setattr(SparkSession.Builder, "getOrCreate", lambda self: spark)
    monkeypatch.setattr(SparkSession, "stop", lambda self: None)
    df = spark.range(30).selectExpr("array(id / 30, 1.0d) features", "id % 3 label")
    ranks = Collectives.on(df).ranks(size)
    # Rank 0 raises, for the blocks that show how to catch that.
    result = ranks.map_ranks(lambda comm, shard: {"n": [1 // comm.rank]}, "n int")
    return {"spark": spark, "df": df, "ranks": ranks, "result": result}


@pytest.mark.parametrize(
    "sample", [s for s in SAMPLES if not OTHER_LIBRARY.search(s.code)], ids=str
)
def test_a_block_runs_and_prints_what_its_comments_say(sample, driver_names, run, capsys):
    source, page = sample.source, sample.page

    def execute(context, **names):
        names["__name__"] = "__main__"
        exec(context, names)
        exec(compile(source, page, "exec"), names)

    if sample.is_for_a_rank:
        run(lambda comm: execute(CONTEXT + RANK_CONTEXT, comm=comm))
    else:
        execute(CONTEXT, **driver_names)
        printed = capsys.readouterr().out.splitlines()
        for promised in re.findall(r"^print\(.*\)  # (.*)", sample.code, re.MULTILINE):
            assert promised in printed
