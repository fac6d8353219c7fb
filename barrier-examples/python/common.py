"""What the Python examples share: their options, their session and their input."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from pyspark.sql import DataFrame, SparkSession

from spark_collectives import Collectives, RankedDataset, configure

HERE = Path(__file__).resolve().parent
DIGITS = HERE.parent / "src/main/resources/io/sparkcollectives/examples/input/digits.csv"
IMAGES = (
    "Parquet with the columns pixels and label, as `barrier-examples/run fashion-mnist` writes it "
    "(default: 1,797 handwritten digits)"
)


def options(description: str | None, input_help: str = IMAGES) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--input", metavar="PATH", help=input_help)
    parser.add_argument("--ranks", type=int, help="default: one a GPU, or a task slot")
    parser.add_argument("--master", metavar="URL", help="default: Spark's setting, or local mode")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    return parser


def start(arguments: argparse.Namespace) -> SparkSession:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    builder = configure(SparkSession.builder).config("spark.ui.showConsoleProgress", "false")
    return (builder.master(arguments.master) if arguments.master else builder).getOrCreate()


def load(arguments: argparse.Namespace) -> DataFrame:
    """Start Spark, and return the images."""
    spark = start(arguments)
    if arguments.input:
        return spark.read.parquet(arguments.input).select("pixels", "label")
    images = np.loadtxt(DIGITS, delimiter=",", skiprows=1).tolist()
    labels = map(int, "".join(np.loadtxt(HERE / "digits-labels.txt", str)))
    return spark.createDataFrame(zip(images, labels, strict=True), "pixels array<float>, label int")


def on_ranks(df: DataFrame, arguments: argparse.Namespace) -> RankedDataset:
    ranks = Collectives.on(df)
    return ranks if arguments.ranks is None else ranks.ranks(arguments.ranks)


def has_gpus(spark: SparkSession) -> bool:
    on_nccl = spark.conf.get("spark.collectives.backend", "auto") == "nccl"
    return on_nccl or spark.conf.get("spark.task.resource.gpu.amount", None) is not None
