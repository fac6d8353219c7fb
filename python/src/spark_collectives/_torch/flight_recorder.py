"""Reads torch's flight recorders and its list of process groups.

These are private parts of torch, and no other module touches them.
"""

import ctypes
import json
import os
import re
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import FrameType
from typing import Any

#: The backends whose records are known, by torch's own names. Each has a recorder of its own.
_BACKENDS = ("gloo", "nccl", "nccl2", "nccl-lazy")

# The C++ functions that write a recorder as JSON. These names fix their types, down to the layout
# of a string: NCCL's, Gloo's, and in newer torch that of any backend that is named.
_DUMP_NCCL = "_ZN4c10d20dump_nccl_trace_jsonB5cxx11Ebb"
_DUMP_GLOO = "_ZN4c10d18dump_fr_trace_jsonB5cxx11Ebb"
_DUMP_NAMED = (
    "_ZN4c10d18dump_fr_trace_jsonEbbRKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
)
_DELETE = "_ZdlPv"

_OLDEST = (2, 11)
_MAX_CAPACITY = 32_768
_BLOCKING_WAIT = ("TORCH_NCCL_BLOCKING_WAIT", "NCCL_BLOCKING_WAIT")

_COLLECTIVE = re.compile(
    "(all_reduce|all_gather|all_to_all|reduce_scatter|reduce|broadcast|gather|scatter|barrier)"
    "(_single|_tensor|_into_tensor)?"
)
_DDP_CHECK = "_verify_param_shape_across_processes"

#: The numbers of the last call that was issued and of the last that ended, by backend and group.
Counters = dict[tuple[str, str], tuple[int, int]]


class _String(ctypes.Structure):
    """libstdc++'s ``std::string``. Text of over 15 bytes, as any JSON here is, lies on the heap."""

    _fields_ = (
        ("text", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
        ("inline", ctypes.c_byte * 16),
    )


class TorchRecorder:
    """Calls torch's C++ functions through ctypes, which lets go of the GIL for that.

    torch's own bindings keep it, and would stop the training for the 20 ms that writing out a full
    recorder takes.
    """

    def __init__(self, size: int) -> None:
        torch = import_module("torch")
        if tuple(map(int, torch.__version__.split(".")[:2])) < _OLDEST:
            raise RuntimeError(f"it is {torch.__version__}")
        self._library = ctypes.CDLL(torch._C.__file__)
        self._c10d = import_module("torch.distributed.distributed_c10d")
        self._dumps: dict[str, Callable[[bool], bytes]] = {}
        self._size = size
        self.capacity = 0

    def groups(self) -> dict[Any, dict[str, Any]]:
        """Describe each group of this rank. From then on its backends' recorders are read."""
        world = self._c10d._world
        found = {
            group: {
                "name": group.group_name,
                "members": ""
                if len(ranks) == self._size
                else f"{sum(1 << rank for rank in ranks):x}",
                "backends": backends,
            }
            for group, ranks in dict(world.pg_group_ranks).items()
            if group in world.pg_names and (backends := _backends_of(group))
        }
        for group in found.values():
            for backend in group["backends"]:
                if backend not in self._dumps:
                    self._dumps[backend] = self._open(backend)
        # Ranks that form smaller worlds number themselves anew, and their groups would look alike.
        return found if len(world.pg_group_ranks.get(world.default_pg, ())) == self._size else {}

    def _open(self, backend: str) -> Callable[[bool], bytes]:
        self.capacity = int(os.environ["TORCH_FR_BUFFER_SIZE"])
        if not 0 < self.capacity <= _MAX_CAPACITY:
            raise RuntimeError(f"TORCH_FR_BUFFER_SIZE is not between 1 and {_MAX_CAPACITY}")
        if backend != "gloo" and any(os.environ.get(name) == "1" for name in _BLOCKING_WAIT):
            raise RuntimeError(
                "TORCH_NCCL_BLOCKING_WAIT turns off the watchdog that sees calls end"
            )
        name = backend.encode()
        if backend == "nccl":
            return partial(self._dump, _DUMP_NCCL, [])
        if backend == "gloo" and hasattr(self._library, _DUMP_GLOO):
            return partial(self._dump, _DUMP_GLOO, [])
        return partial(self._dump, _DUMP_NAMED, [ctypes.pointer(_String(name, len(name)))])

    def _dump(self, symbol: str, more: list[Any], with_entries: bool) -> bytes:
        function = getattr(self._library, symbol)
        function.restype = _String
        result = function(ctypes.c_bool(with_entries), ctypes.c_bool(False), *more)
        text: bytes = result.text
        getattr(self._library, _DELETE)(ctypes.c_void_p.from_buffer(result))
        return text

    def counters(self) -> Counters:
        """Return them at little cost."""
        return {
            (backend, group): (
                int(status["last_enqueued_collective"]),
                int(status["last_completed_collective"]),
            )
            for backend, dump in self._dumps.items()
            for group, status in json.loads(dump(False))["pg_status"].items()
        }

    def traces(self) -> dict[str, bytes]:
        """Return each backend's entries as torch's JSON, which is left to the JVM to parse."""
        return {backend: dump(True) for backend, dump in self._dumps.items()}

    def first_call(self, frame: FrameType, groups: dict[Any, Any]) -> dict[str, str] | None:
        """Name the collective on NCCL that a thread is in, given its innermost frame.

        In a group's first call torch waits for all ranks before it records anything.
        """
        name = frame.f_code.co_name
        if name == _DDP_CHECK:
            name, group = "all_gather", frame.f_locals.get("process_group")
        elif frame.f_globals is vars(self._c10d) and _COLLECTIVE.fullmatch(name):
            group = frame.f_locals.get("group") or self._c10d._world.default_pg
        else:
            return None
        found = groups.get(group)
        if found is None or found["backends"] != ["nccl"]:
            return None
        return {"group": found["name"], "name": name}


def _backends_of(group: Any) -> list[str]:
    names = {group._get_backend(device).name() for device in group._device_types}
    return sorted(names.intersection(_BACKENDS))
