"""What the adapters of other libraries' trainers need of the job."""

from collections.abc import Mapping
from itertools import count
from numbers import Real
from typing import Any

import torch

from spark_collectives._torch.context import get_context

#: The limits of ``report``. A library's other values are left out, and do not fail the job.
_MAX_NAMES = 32
_MAX_NAME_LENGTH = 100

_runs = count()
_reported: set[str] = set()


class TrainingRun:
    """One call of a trainer's ``train`` or ``fit``. A function may make several in turn."""

    def __init__(self, library: str) -> None:
        self._library = library
        self._number = next(_runs)

    def checkpoint(self, state: object) -> None:
        get_context().checkpoint({"library": self._library, "run": self._number, "state": state})

    def restore(self) -> Any:
        """Return this rank's state, or None if the job's last checkpoint is not of this run."""
        match get_context().restore():
            case None:
                return None
            case {"library": library, "run": number, "state": state}:
                return state if (library, number) == (self._library, self._number) else None
        raise ValueError(
            "The job's checkpoint was not written by this Trainer, which would replace it. Do not "
            "call job.checkpoint beside a Trainer, and give it a checkpoint_dir of its own."
        )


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
