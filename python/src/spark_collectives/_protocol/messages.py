"""The requests and replies that the JVM knows. Each enum is sent as its ordinal."""

from enum import IntEnum, auto
from typing import Any, Literal, get_args

import numpy as np

from spark_collectives._protocol import errors

ReduceOp = Literal["sum", "product", "min", "max", "avg"]

NONE = -1


class _OrdinalEnum(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> int:
        return count


class Request(_OrdinalEnum):
    ALL_REDUCE = auto()
    BROADCAST = auto()
    REDUCE = auto()
    SEND = auto()
    RECV = auto()
    SEND_RECV = auto()
    BARRIER = auto()
    ALL_GATHER_INTO = auto()
    REDUCE_SCATTER_INTO = auto()
    ALL_TO_ALL_INTO = auto()
    ALL_GATHER = auto()
    GATHER = auto()
    SCATTER = auto()
    REDUCE_SCATTER = auto()
    ALL_TO_ALL = auto()
    BROADCAST_OBJECT = auto()
    ALL_GATHER_OBJECT = auto()
    ALL_GATHER_SHARD = auto()
    RUN = auto()
    START = auto()
    WAIT = auto()
    IS_DONE = auto()
    SPLIT = auto()
    RECOVERIES = auto()
    REPORT = auto()
    CHECKPOINT_BEGIN = auto()
    CHECKPOINT_WRITE = auto()
    CHECKPOINT_COMMIT = auto()
    RESTORE_OPEN = auto()
    RESTORE_READ = auto()
    MAP_HOST = auto()
    MAP_DEVICE = auto()
    FETCH = auto()
    DROP = auto()
    SCHEMA = auto()
    WIDTH = auto()
    COLUMN = auto()
    SPARSE_COLUMN = auto()
    BATCHES = auto()
    ARROW_BATCHES = auto()
    NEXT = auto()
    TIME_ZONE = auto()
    TO_INSTANTS = auto()
    TO_LOCAL_TIMES = auto()
    MISMATCH = auto()
    RECOVER = auto()
    EMIT = auto()
    RETURN = auto()
    RAISE = auto()


class Status(_OrdinalEnum):
    OK = auto()
    STEP = auto()
    PEER_FAILED = auto()
    TRANSPORT = auto()
    TIMEOUT = auto()
    MISMATCH = auto()
    RAISED = auto()
    BAD_ARGUMENT = auto()
    BAD_STATE = auto()
    OUT_OF_MEMORY = auto()
    FAILED = auto()


class ElementType(_OrdinalEnum):
    INT8 = auto()
    UINT8 = auto()
    INT32 = auto()
    UINT32 = auto()
    INT64 = auto()
    UINT64 = auto()
    FLOAT16 = auto()
    BFLOAT16 = auto()
    FLOAT32 = auto()
    FLOAT64 = auto()

    @property
    def label(self) -> str:
        """The name that NumPy, CuPy and torch all use."""
        return self.name.lower()

    @staticmethod
    def named(label: str) -> "ElementType":
        """Return the type of a dtype's name, or raise ``TypeError``."""
        if label not in _TYPES:
            raise TypeError(
                f"Collectives cannot carry the dtype {label}. Convert the array to one of "
                f"{', '.join(_TYPES)}, or view it as uint8 if it only has to be moved."
            )
        return _TYPES[label]


_TYPES = {kind.label: kind for kind in ElementType}
_OPS = {name: position for position, name in enumerate(get_args(ReduceOp))}

#: The NumPy dtype that holds each type's bits.
STORAGE: dict[ElementType, np.dtype[Any]] = {
    kind: np.dtype("uint16" if kind is ElementType.BFLOAT16 else kind.label) for kind in ElementType
}

EXCEPTIONS: dict[int, type[Exception]] = {
    Status.PEER_FAILED: errors.PeerFailedException,
    Status.TRANSPORT: errors.TransportException,
    Status.TIMEOUT: errors.CollectiveTimeoutException,
    Status.MISMATCH: errors.CollectiveMismatchException,
    Status.RAISED: errors.PythonRankException,
    Status.BAD_ARGUMENT: ValueError,
    Status.BAD_STATE: RuntimeError,
    Status.OUT_OF_MEMORY: MemoryError,
    Status.FAILED: errors.CollectiveException,
}

#: What a JVM that speaks the same protocol sends first.
HANDSHAKE = " ".join(
    [*Request.__members__, *Status.__members__, *ElementType.__members__, *map(str.upper, _OPS)]
).encode()


def op_code(op: ReduceOp) -> int:
    if op not in _OPS:
        raise ValueError(f"op must be one of {', '.join(map(repr, _OPS))}, but is {op!r}.")
    return _OPS[op]
