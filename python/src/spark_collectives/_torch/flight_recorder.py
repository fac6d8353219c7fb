"""Reads torch's flight recorders and its list of process groups.

These are private parts of torch, and no other module touches them.
"""

import http.client
import json
import os
import socket
import zlib
from importlib import import_module
from typing import Any

#: For each backend: its handler in torch's server, and the function that gives its counters.
_BACKENDS = {
    "gloo": ("fr_trace_json", "_dump_fr_trace_json"),
    "nccl": ("dump_nccl_trace_json", "_dump_nccl_trace_json"),
}

#: The numbers of the last call that was issued and of the last that ended, by backend and group.
Counters = dict[tuple[str, str], tuple[int, int]]


class TorchRecorder:
    """Takes the entries from torch's own server, whose threads need no GIL.

    Writing out a full recorder takes about 20 ms, for which a call from Python would stop the
    training. The server listens at ``path``, in a directory that only this user can enter.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._native = import_module("torch._C._distributed_c10d")
        self._python = import_module("torch.distributed.distributed_c10d")
        self._server: Any = None
        self._backends: set[str] = set()
        self.capacity = 0

    def groups(self) -> dict[Any, dict[str, Any]]:
        """Describe each group of this rank. From then on its backends' recorders are read."""
        world = self._python._world
        names, configs = dict(world.pg_names), dict(world.pg_backend_config)
        found = {
            group: {
                "name": names[group],
                "members": zlib.crc32(str(sorted(ranks)).encode()),
                "backends": [backend for backend in _BACKENDS if backend in configs[group]],
            }
            for group, ranks in dict(world.pg_group_ranks).items()
            if group in names and group in configs
        }
        for group in found.values():
            # A group may name a backend that this build of torch lacks.
            group["backends"] = [
                name
                for name in group["backends"]
                if getattr(self._python, f"is_{name}_available")()
            ]
            self._backends.update(group["backends"])
        if self._backends and self._server is None:
            self._start()
        return found

    def _start(self) -> None:
        self.capacity = int(os.environ["TORCH_FR_BUFFER_SIZE"])
        if self.capacity <= 0:
            raise RuntimeError("TORCH_FR_BUFFER_SIZE turns its flight recorder off")
        self._server = self._native._WorkerServer(self._path)

    def counters(self) -> Counters:
        """Return them in a few microseconds."""
        return {
            (backend, group): (
                int(status["last_enqueued_collective"]),
                int(status["last_completed_collective"]),
            )
            for backend in self._backends
            for group, status in json.loads(
                getattr(self._native, _BACKENDS[backend][1])(includeCollectives=False)
            )["pg_status"].items()
        }

    def traces(self) -> dict[str, bytes]:
        """Return each backend's entries as torch's JSON, which is left to the JVM to parse."""
        return {backend: self._fetch(_BACKENDS[backend][0]) for backend in self._backends}

    def _fetch(self, handler: str) -> bytes:
        client = http.client.HTTPConnection("torch")
        with socket.socket(socket.AF_UNIX) as client.sock:
            # The JVM holds the deadline: it takes an agent that waits here for a frozen process.
            client.sock.settimeout(None)
            client.sock.connect(self._path)
            client.request("POST", f"/handler/{handler}", headers={"Connection": "close"})
            with client.getresponse() as response:
                body = response.read()
        if response.status != http.HTTPStatus.OK:
            raise RuntimeError(f"its server answers {handler} with {body[:200]!r}")
        return body

    def close(self) -> None:
        if self._server is not None:
            self._server.shutdown()
