"""The batches of one rank."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import Any

import torch

from spark_collectives._comm.shard import Shard
from spark_collectives._loader import order
from spark_collectives._loader.columns import DenseColumn, HostColumn
from spark_collectives._loader.reader import read_columns
from spark_collectives._loader.streaming import Uploader, prefetched

#: By default, the rows may take one part in so many of the GPU's free memory.
_GPU_SHARE = 4
#: On the CPU, larger ones may lie in a file, and gain from being read ahead.
_CPU_BYTES = 256 << 20


class ShardLoader:
    """A rank's rows in batches, as ``job.data_loader`` returns them.

    All ranks have the same number of batches, and a pass gives each row once. The order follows
    from the seed, the epoch and the rank. A batch belongs to the caller, who may change it.
    """

    #: Lightning expects it of whatever has a ``sampler``.
    batch_sampler = None

    def __init__(
        self,
        shard: Shard,
        row_counts: Sequence[int],
        rank: int,
        device: torch.device,
        columns: Sequence[str],
        batch_size: int,
        shuffle: bool = False,
        seed: int = 0,
        *,
        collate: Callable[..., Any] | None = None,
        prefetch: int = 2,
        max_device_bytes: int | None = None,
    ) -> None:
        if isinstance(columns, str) or not columns or any(type(c) is not str for c in columns):
            raise TypeError(f"columns must be a list of one or more names, but is {columns!r}.")
        if collate is not None and not callable(collate):
            raise TypeError(f"collate must be a function, but is {collate!r}.")
        self.batch_size = _integer("batch_size", batch_size, least=1)
        #: The rows of all ranks together.
        self.total_rows = sum(row_counts)
        self._seed = _integer("seed", seed) if shuffle else None
        self._prefetch = _integer("prefetch", prefetch, least=0)
        if max_device_bytes is not None:
            max_device_bytes = _integer("max_device_bytes", max_device_bytes, least=0)
        self._length = order.batch_count(row_counts, self.batch_size)
        self._row_count = shard.row_count
        self._rank = rank
        self._device = device
        self._collate = collate
        self._epoch = 0
        self._taken = 0
        self._resumes = False

        # Only here is the shard read, so that no other thread ever needs the rank's connection.
        self._columns: list[HostColumn] = read_columns(shard, columns)
        size = sum(column.nbytes for column in self._columns)
        self._row_bytes = size // self._row_count
        self._tensors: list[torch.Tensor] = []
        dense = [column for column in self._columns if isinstance(column, DenseColumn)]
        if max_device_bytes is None:
            max_device_bytes = _room_on(device)
        if collate is None and len(dense) == len(columns) and size <= max_device_bytes:
            self._tensors = [torch.from_numpy(column.values).to(device) for column in dense]
            self._columns = []
        self._uploader = Uploader(device) if self.streams and device.type == "cuda" else None

    @property
    def streams(self) -> bool:
        """Whether batches are made on the host, and not from rows that stay on the device."""
        return not self._tensors

    @property
    def sampler(self) -> "ShardLoader":
        """The loader itself, for Lightning and other code that calls ``sampler.set_epoch``."""
        return self

    def __len__(self) -> int:
        return self._length

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the passes that follow."""
        epoch = _integer("epoch", epoch)
        if epoch != self._epoch:
            self._epoch, self._taken, self._resumes = epoch, 0, False

    def state_dict(self) -> dict[str, int]:
        """Return the epoch, and how many of its batches were taken. All ranks have the same."""
        return {"epoch": self._epoch, "taken": self._taken, **self._layout()}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Have the next pass over the saved epoch give only the batches that were left."""
        saved = {name: state[name] for name in self._layout()}
        if saved != self._layout() and 0 < state["taken"] < state["batches"]:
            raise ValueError(
                f"This state was saved within an epoch of {saved}, but the loader has "
                f"{self._layout()}. Keep the input, the ranks and the batch size, or start the "
                "epoch again with set_epoch."
            )
        self._epoch, self._resumes = state["epoch"], True
        self._taken = self._length if state["taken"] == state["batches"] else state["taken"]

    def _layout(self) -> dict[str, int]:
        return {"rows": self.total_rows, "batches": self._length, "batch_size": self.batch_size}

    def __iter__(self) -> Iterator[Any]:
        # As a generator, it looks at the epoch late: Lightning sets that after calling iter().
        first = self._taken if self._resumes else 0
        self._taken, self._resumes = first, False
        full = self._length - 1
        sizes = chain(repeat(self.batch_size, full), [self._row_count - full * self.batch_size])
        indices = islice(order.cut(self._windows(), sizes), first, None)
        for taken, batch in enumerate(self._batches(indices), first + 1):
            self._taken = taken
            yield batch

    def _windows(self) -> Iterator[torch.Tensor]:
        seed = None if self._seed is None else (self._seed, self._epoch, self._rank)
        for window in order.windows(self._row_count, self._row_bytes, seed):
            for column in self._columns:
                for block in window.blocks:
                    column.read_ahead(block)
            rows = torch.from_numpy(window.rows)
            yield rows if self.streams else rows.to(self._device)

    def _batches(self, indices: Iterator[torch.Tensor]) -> Iterator[Any]:
        if not self.streams:
            return (tuple(each.index_select(0, at) for each in self._tensors) for at in indices)
        if (uploader := self._uploader) is None:
            return prefetched(self._host_batch, indices, self._prefetch)
        uploads = prefetched(
            lambda rows: uploader.upload(self._host_batch(rows)), indices, self._prefetch
        )
        return map(uploader.receive, uploads)

    def _host_batch(self, rows: torch.Tensor) -> Any:
        values = tuple(column.take(rows.numpy()) for column in self._columns)
        return values if self._collate is None else self._collate(*values)


def _room_on(device: torch.device) -> int:
    if device.type != "cuda":
        return _CPU_BYTES
    free, _ = torch.cuda.mem_get_info(device)
    return free // _GPU_SHARE


def _integer(name: str, value: int, least: int | None = None) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, but is {value!r}.") from None
    if least is not None and number < least:
        raise ValueError(f"{name} must be at least {least}, but is {number}.")
    return number
