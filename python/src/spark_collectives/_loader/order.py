"""Decides which rows make up each batch. It depends on no device, so a restart repeats it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

#: A shuffle mixes one window at a time, which it draws from blocks of consecutive rows. So a
#: shard that is larger than memory is read from its file in blocks, and each block once.
_BLOCK_BYTES = 256 << 10
_WINDOW_BLOCKS = 4096
#: What a row costs a window beside its values: its index, before and after the shuffle.
_INDEX_BYTES = 16


def batch_count(row_counts: Sequence[int], batch_size: int) -> int:
    """Return the batches of each rank. The last takes all that is left of the rank's rows."""
    fewest, most = min(row_counts), max(row_counts)
    if fewest == 0:
        raise ValueError(
            f"The input has {sum(row_counts)} rows for {len(row_counts)} ranks, and every rank "
            "needs one. Give it more rows, or use fewer processes."
        )
    if most - fewest > 1:
        raise ValueError(f"The ranks have from {fewest} to {most} rows, which is not balanced.")
    return -(-fewest // batch_size)


@dataclass(frozen=True)
class Window:
    blocks: list[range]
    #: The rows of those blocks, in the order of their use.
    rows: NDArray[np.int64]


def windows(row_count: int, row_bytes: int, seed: Sequence[int] | None) -> Iterator[Window]:
    """Return each row once: in order, or else shuffled by a seed."""
    block_rows = max(1, _BLOCK_BYTES // (row_bytes + _INDEX_BYTES))
    # Fewer where one row is larger than a block.
    per_window = max(1, min(_WINDOW_BLOCKS, _WINDOW_BLOCKS * _BLOCK_BYTES // max(1, row_bytes)))
    starts = np.arange(0, row_count, block_rows)
    random = None if seed is None else np.random.default_rng([each % 2**64 for each in seed])
    if random:
        random.shuffle(starts)
    # Of equal size, or the last could be a single block.
    for part in np.array_split(starts, -(-len(starts) // per_window)):
        blocks = [range(at, min(at + block_rows, row_count)) for at in sorted(part.tolist())]
        rows = np.concatenate([np.arange(each.start, each.stop, dtype=np.int64) for each in blocks])
        if random:
            random.shuffle(rows)
        yield Window(blocks, rows)


def cut(runs: Iterable[torch.Tensor], sizes: Iterable[int]) -> Iterator[torch.Tensor]:
    """Return the elements of all runs in pieces of these sizes."""
    remaining = iter(runs)
    run, at = next(remaining), 0
    for size in sizes:
        while len(run) - at < size:
            run, at = torch.cat([run[at:], next(remaining)]), 0
        yield run[at : at + size]
        at += size
