"""Pickles a rank's checkpoint to the JVM and back, with no second copy of it in this process."""

import io
from importlib import import_module
from typing import IO, Any

from pyspark import cloudpickle

from spark_collectives._comm.call_site import call_site
from spark_collectives._comm.client import JvmClient
from spark_collectives._protocol.errors import CollectiveException
from spark_collectives._protocol.messages import Request
from spark_collectives._values.unpickler import Unpickler

_PIECE_BYTES = 1 << 20


class _Writer:
    def __init__(self, client: JvmClient) -> None:
        self._client = client

    def write(self, data: Any) -> None:
        # An array comes as its own memory, which may be in Fortran's order.
        view = data.raw() if hasattr(data, "raw") else memoryview(data)
        for at in range(0, len(view), _PIECE_BYTES):
            self._client.request(Request.CHECKPOINT_WRITE, data=bytes(view[at : at + _PIECE_BYTES]))


class _Reader(io.RawIOBase):
    def __init__(self, client: JvmClient) -> None:
        self._client = client
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        if not self._piece:
            self._piece = memoryview(self._client.request(Request.RESTORE_READ).data)
        count = min(len(target), len(self._piece))
        target[:count], self._piece = self._piece[:count], self._piece[count:]
        return count


class RankUnpickler(Unpickler):
    """Puts torch's GPU tensors on this rank's GPU, whose number may differ from the writer's."""

    def __init__(self, file: IO[bytes], device: int) -> None:
        super().__init__(file)
        self._device = device

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return self._load_storage
        return super().find_class(module, name)

    def _load_storage(self, data: bytes) -> Any:
        def place(storage: Any, origin: str) -> Any:
            on_gpu = origin.startswith("cuda") and self._device >= 0
            return storage.cuda(self._device) if on_gpu else storage

        return import_module("torch").load(io.BytesIO(data), place, weights_only=False)


def save(client: JvmClient, communicator: int, state: object) -> None:
    with client.guard:
        client.check_no_group("checkpoint")
        # The state may hold an array that a call has yet to fill.
        client.wait_for_all()
        client.request(Request.CHECKPOINT_BEGIN, communicator, data=call_site())
        try:
            cloudpickle.dump(state, _Writer(client))
        except CollectiveException:
            raise
        except Exception as error:
            raise TypeError(f"This rank's checkpoint cannot be pickled: {error}") from error
        client.request(Request.CHECKPOINT_COMMIT)


def load(client: JvmClient, communicator: int, device: int) -> Any:
    with client.guard:
        if not client.request(Request.RESTORE_OPEN, communicator).words[0]:
            return None
        return RankUnpickler(io.BufferedReader(_Reader(client)), device).load()
