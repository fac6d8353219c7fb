"""What the adapters of other libraries' trainers need of the job."""

import warnings
from collections.abc import Mapping
from itertools import count
from numbers import Real
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from spark_collectives._torch.context import get_context

#: The limit of ``checkpoint``, less some room for what is pickled with the files.
_MAX_FILE_BYTES = (16 << 30) - (16 << 20)
#: Files reach the other ranks in such pieces, which NCCL stages on the GPU.
_PIECE_BYTES = 64 << 20

#: The limits of ``report``. A library's other values are left out, and do not fail the job.
_MAX_NAMES = 32
_MAX_NAME_LENGTH = 100

_runs = count()
_reported: set[str] = set()


class TrainingRun:
    """One call of a trainer's ``train`` or ``fit``. A function may make several in turn.

    Its checkpoints hold a directory of rank 0's, which all ranks get back, and a value of each.
    """

    def __init__(self, library: str) -> None:
        self._library = library
        self._number = next(_runs)
        self._saves = True
        self._files: dict[str, bytes] = {}
        #: This rank's value in the checkpoint that the run goes on from, or else None.
        self.restored: Any = None
        match get_context().restore():
            case {"library": writer, "run": number, "files": files, "value": value}:
                # A later run's checkpoint must outlast this run's repetition.
                self._saves = number <= self._number
                if (writer, number) == (library, self._number):
                    self._files, self.restored = files, value
            case other if other is not None:
                raise ValueError(
                    "The job's checkpoint was not written by this Trainer, which would replace "
                    "it. Do not call job.checkpoint beside a Trainer, and give it a "
                    "checkpoint_dir of its own."
                )

    def checkpoint(self, files: Mapping[str, Path], value: object) -> None:
        """It is collective. Ranks other than 0 pass no files."""
        if not self._saves:
            return
        size = _from_rank_0(sum(path.stat().st_size for path in files.values()))
        if size > _MAX_FILE_BYTES:
            self._saves = False
            warnings.warn(
                f"The trainer's checkpoint has {size / 2**30:.1f} GiB, and the job keeps none of "
                "over 16 GiB. To go on after a fault, resume from a shared directory.",
                stacklevel=2,
            )
            return
        contents = {name: path.read_bytes() for name, path in files.items()}
        get_context().checkpoint(
            {"library": self._library, "run": self._number, "files": contents, "value": value}
        )

    def write_files(self, directory: Path) -> None:
        """Write the restored files on every rank. It is collective."""
        sizes = _from_rank_0({name: len(data) for name, data in self._files.items()})
        for name, size in sizes.items():
            data = self._files.pop(name, b"")
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            with (directory / name).open("wb") as file:
                for at in range(0, size, _PIECE_BYTES):
                    file.write(_from_rank_0(data[at : at + _PIECE_BYTES]))


def _from_rank_0(value: Any) -> Any:
    values = [value]
    if get_context().size > 1:
        dist.broadcast_object_list(values, 0)
    return values[0]


def report_numbers(step: int, values: Mapping[str, Any]) -> None:
    """Have the Collectives tab plot those of a library's logged values that it can."""
    numbers = {}
    for name, value in values.items():
        is_number = value.numel() == 1 if torch.is_tensor(value) else isinstance(value, Real)
        has_room = name in _reported or len(_reported) < _MAX_NAMES
        if is_number and has_room and 0 < len(name) <= _MAX_NAME_LENGTH:
            _reported.add(name)
            numbers[name] = float(value)
    if numbers:
        get_context().report(step, **numbers)
