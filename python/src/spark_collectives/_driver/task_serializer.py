"""Serializes a rank's function, and packs this package for executors that may lack it."""

import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from pyspark import cloudpickle

from spark_collectives._protocol.errors import IMPORT_ADVICE

_PACKAGE = "spark_collectives"
_ARCHIVE = f"{_PACKAGE}-modules.zip"


def task_of(function: Callable[..., object]) -> Callable[[int, Iterable[bytes]], list[bytes]]:
    """Return the task for Spark's worker that runs a rank's function, as it is now."""
    try:
        # Apart from the task, so that a failure to unpickle it is the rank's own error.
        pickled_function = cloudpickle.dumps(function)
    except Exception as error:
        raise TypeError(
            f"The ranks' function cannot be sent to the executors: {error}. Let it "
            "capture only values that can be pickled, and so no session or DataFrame."
        ) from error

    # A local function is pickled as its code, and so runs even where this package cannot load.
    def task(partition: int, records: Iterable[bytes]) -> list[bytes]:
        try:
            from spark_collectives._worker.runner import run_task
        except ImportError as error:
            raise ImportError(f"{error}. {IMPORT_ADVICE.format(sys.executable)}") from None
        return run_task(pickled_function, partition, records)

    return task


def package_archive() -> Path:
    return Path(_archive_directory().name, _ARCHIVE)


@cache
def _archive_directory() -> "tempfile.TemporaryDirectory[str]":
    directory = tempfile.TemporaryDirectory(prefix="collectives-")
    with zipfile.ZipFile(Path(directory.name, _ARCHIVE), "w") as archive:
        _add_modules(archive, resources.files(_PACKAGE), _PACKAGE)
    return directory


def _add_modules(archive: zipfile.ZipFile, package: Any, path: str) -> None:
    # Not by the file system, for the driver may itself have the package in a zip.
    for entry in sorted(package.iterdir(), key=lambda each: each.name):
        if entry.is_dir():
            _add_modules(archive, entry, f"{path}/{entry.name}")
        elif entry.name.endswith(".py"):
            # With no date, for Spark Connect takes a file twice only if its bytes are the same.
            archive.writestr(zipfile.ZipInfo(f"{path}/{entry.name}"), entry.read_bytes())
