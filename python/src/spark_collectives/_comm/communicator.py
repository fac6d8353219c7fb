"""A rank's handle on its group."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, SupportsFloat, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike

from spark_collectives._arrays.adapter import Array
from spark_collectives._arrays.cuda_driver import CudaContext
from spark_collectives._arrays.device_array import DeviceArray
from spark_collectives._comm import checkpoints
from spark_collectives._comm.async_communicator import AsyncCommunicator
from spark_collectives._comm.call_site import call_site
from spark_collectives._comm.client import JvmClient
from spark_collectives._comm.parts import Parts
from spark_collectives._comm.shard import Shard
from spark_collectives._protocol.messages import ElementType, ReduceOp, Request

T = TypeVar("T")


class Communicator:
    """One rank's handle on its group. One thread at a time may use it, until the rank ends.

    All ranks must make the same collective calls in the same order. An array of any shape and
    layout counts as its elements in row-major order, and is only borrowed. A call on a GPU array
    follows the work on the caller's current stream, and the result is there when the call returns.
    New arrays are flat, and of the same library as the one that was passed.

    A bad argument raises ``ValueError`` or ``TypeError`` before anything is sent. Every call that
    talks to other ranks can raise :class:`CollectiveException`.
    """

    def __init__(
        self, client: JvmClient, handle: int, rank: int, size: int, local_rank: int
    ) -> None:
        #: This rank's number, from 0.
        self.rank = rank
        #: The number of ranks: the world size.
        self.size = size
        #: This rank's number among the ranks on its host.
        self.local_rank = local_rank
        #: How often Spark has run this stage before.
        self.attempt = client.attempt
        #: What carries this group's data.
        self.backend: Literal["cpu", "nccl"] = "nccl" if client.device.is_gpu else "cpu"
        self._client = client
        self._handle = handle
        self._calls = AsyncCommunicator(client, handle, rank, size, blocking=True)
        self._async = AsyncCommunicator(client, handle, rank, size, blocking=False)

    def __repr__(self) -> str:
        return f"Communicator(rank={self.rank}, size={self.size}, backend={self.backend!r})"

    @property
    def device(self) -> int:
        """This rank's GPU as CuPy and torch number it, or -1 on the CPU backend.

        It is the current device of the thread that runs the rank's function.
        """
        return self._client.device.ordinal

    @property
    def recoveries(self) -> int:
        """How often this attempt has been rebuilt in place by :meth:`with_recovery`."""
        return self._client.request(Request.RECOVERIES).words[0]

    def report(self, step: int, /, **values: SupportsFloat) -> None:
        """Report values, as in ``report(epoch, loss=0.3)``, for the Collectives tab to plot.

        It is not collective, and waits for no other rank and not for the driver.
        """
        words, names = [operator.index(step)], b""
        for name, value in values.items():
            (bits,) = struct.unpack("q", struct.pack("d", _number(name, value)))
            words += [len(name.encode()), bits]
            names += name.encode()
        self._client.request(Request.REPORT, *words, data=names)

    def allocate(self, dtype: DTypeLike, shape: int | Sequence[int]) -> Array:
        """Return zeros on this rank's device: a NumPy array, or on NCCL a :class:`DeviceArray`.

        The NumPy array lies in shared memory, so that calls need not copy it.
        """
        kind = ElementType.named(np.dtype(dtype).name)
        sizes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else (shape,)))
        if min(sizes, default=0) < 0:
            raise ValueError(f"shape must not be negative, but is {shape}.")
        if self.device < 0:
            with self._client.guard:
                return self._client.binder.host.allocate(kind, math.prod(sizes)).reshape(sizes)
        gpu = CudaContext.of(self.device)
        array = DeviceArray(gpu, kind, sizes)
        if array.size:
            gpu.zero(array.address, array.nbytes)
        return array

    def async_(self) -> AsyncCommunicator:
        """Return the same calls in their asynchronous form."""
        return self._async

    def all_reduce(self, array: Array, op: ReduceOp = "sum") -> None:
        """Reduce ``array`` across all ranks, in place. Afterwards all ranks hold the same bits.

        Ranks must agree on the dtype, the number of elements and ``op``.
        """
        self._calls.all_reduce(array, op)

    def broadcast(self, array: Array, root: int = 0) -> None:
        """Copy the root's ``array`` into every other rank's, of the same dtype and size."""
        self._calls.broadcast(array, root)

    def reduce(self, array: Array, op: ReduceOp = "sum", root: int = 0) -> None:
        """Reduce ``array`` across all ranks into the root's. The others' are only read."""
        self._calls.reduce(array, op, root)

    def send(self, array: Array, peer: int) -> None:
        """Send to a rank, which must :meth:`recv` the same dtype and size.

        A send may wait for its receive, so ranks that send to each other must use
        :meth:`send_recv` or :meth:`group`.
        """
        self._calls.send(array, peer)

    def recv(self, array: Array, peer: int) -> None:
        """Fill ``array`` from a rank's :meth:`send`."""
        self._calls.recv(array, peer)

    def send_recv(self, send: Array, to: int, receive: Array, source: int) -> None:
        """Send and receive at once, so that a ring of ranks cannot block itself."""
        self._calls.send_recv(send, to, receive, source)

    def barrier(self) -> None:
        """Return once every rank has called it."""
        self._calls.barrier()

    @overload
    def all_gather(self, data: Shard) -> Shard: ...  # type: ignore[overload-overlap]

    @overload
    def all_gather(self, data: object) -> Parts: ...

    @overload
    def all_gather(self, data: Array, *, out: Array) -> None: ...

    def all_gather(self, data: object, *, out: Array | None = None) -> Shard | Parts | None:
        """Return every rank's array, or every rank's rows, in rank order.

        Ranks must agree on the dtype or the schema. Their sizes may differ.

        With ``out``, of ``size`` times the elements, fill that instead. Ranks must then agree on
        the size too, and all pass ``out``.
        """
        if out is not None:
            self._calls.all_gather(data, out=out)
            return None
        return self._calls.all_gather(data).wait()

    def gather(self, array: Array, root: int = 0) -> Parts:
        """Return every rank's ``array`` on the root, and empty parts on the others."""
        return self._calls.gather(array, root).wait()

    def scatter(
        self, array: Array | None, counts: Sequence[int] | None = None, root: int = 0
    ) -> Array:
        """Cut the root's ``array`` by ``counts``, or evenly, and return this rank's part.

        On the other ranks ``array`` only chooses the library of the result. With ``None`` that is
        as for :meth:`allocate`.
        """
        return self._calls.scatter(array, counts, root).wait()

    def reduce_scatter(
        self,
        array: Array,
        counts: Sequence[int] | None = None,
        op: ReduceOp = "sum",
        *,
        out: Array | None = None,
    ) -> Array:
        """Reduce across all ranks, cut by ``counts`` or evenly, and return this rank's part.

        Ranks must agree on the dtype, ``counts`` and ``op``. The array is only read.

        With ``out``, fill that with an equal share instead. All ranks must then pass ``out``.
        """
        if out is not None:
            self._calls.reduce_scatter(array, counts, op, out=out)
            return None
        return self._calls.reduce_scatter(array, counts, op).wait()

    @overload
    def all_to_all(self, array: Array, counts: Sequence[int] | None = None) -> Parts: ...

    @overload
    def all_to_all(self, array: Array, *, out: Array) -> None: ...

    def all_to_all(
        self, array: Array, counts: Sequence[int] | None = None, *, out: Array | None = None
    ) -> Parts | None:
        """Send the next ``counts[r]`` elements, or an even share, to each rank r.

        Return what each rank sent here. Ranks must agree on the dtype only.

        With ``out``, of the same size, exchange equal shares into that instead. Ranks must then
        agree on the size too, and all pass ``out``.
        """
        if out is not None:
            self._calls.all_to_all(array, counts, out=out)  # type: ignore[call-overload]
            return None
        return self._calls.all_to_all(array, counts).wait()

    def broadcast_object(self, value: T | None, root: int = 0) -> T:
        """Return a copy of the root's ``value``, which must pickle to under 2 GiB."""
        return self._calls.broadcast_object(value, root).wait()

    def all_gather_object(self, value: T) -> list[T]:
        """Return a copy of every rank's ``value``, in rank order."""
        return self._calls.all_gather_object(value).wait()

    @overload
    def group(self) -> AbstractContextManager[object]: ...

    @overload
    def group(self, calls: Callable[[], object]) -> None: ...

    def group(
        self, calls: Callable[[], object] | None = None
    ) -> AbstractContextManager[object] | None:
        """Run the calls of a ``with`` block, or those that ``calls`` makes, as one.

        Inside, each call returns at once, and its arrays must be left alone until the end. A group
        takes this communicator's calls that return no value. No two may share an array that either
        writes, and ranks must agree on which collective calls share a group.
        """
        if calls is None:
            return self._client.group(self._handle, wait=True)
        self._calls.group(calls)
        return None

    def split(self, color: int, key: int = 0) -> "Communicator | None":
        """Return a communicator for the ranks of the same ``color``, or None if that is negative.

        Its ranks are ordered by ``key``, and then as they are here. All ranks must call this.
        """
        self._client.check_no_group("split")
        words = self._client.request(
            Request.SPLIT, self._handle, color, key, data=call_site()
        ).words
        return Communicator(self._client, *words) if words else None

    def with_recovery(self, step: Callable[[], T]) -> T:
        """Run ``step``, and again on a rebuilt communicator if the transport fails or stalls.

        It returns once the step has succeeded on all ranks. All must call it at the same point, on
        the root communicator, and not from within a step. Because a step may run again, it must
        write only to arrays that it made, and return the new state. An exception that the step
        raises by itself fails the job.
        """
        return self._client.with_recovery(self._handle, step)

    def checkpoint(self, state: object) -> None:
        """Save this rank's ``state``, for :meth:`restore` when the function is started again.

        All ranks call it at the same point, on the root communicator and outside any step. It
        returns once all ranks' calls so far have been checked, and each value has a copy elsewhere.
        The value, which may be ``None``, must pickle to at most 16 GiB.
        """
        checkpoints.save(self._client, self._handle, state)

    def restore(self) -> Any:
        """Return this rank's value in the last whole checkpoint, or ``None``.

        It is not collective. Tensors that were on a GPU come back on this rank's.
        """
        return checkpoints.load(self._client, self._handle, self.device)


def _number(name: str, value: SupportsFloat) -> float:
    try:
        return value.__float__()
    except Exception as error:
        # Reading a tensor waits for its GPU, so this may be an error of earlier work there.
        raise TypeError(
            f"The reported value '{name}' must be one number, but reading this "
            f"{type(value).__name__} failed: {error}"
        ) from error
