"""What a training process can ask of its rank."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat

from spark_collectives._comm import checkpoints
from spark_collectives._comm.shard import Shard
from spark_collectives._torch.agent import Agent
from spark_collectives._torch.training import Placement, Training
from spark_collectives._worker.runner import RankRunner

if TYPE_CHECKING:
    import torch

    from spark_collectives._loader.loader import ShardLoader


class TrainingContext:
    """One rank of a :class:`TorchDistributor`'s run. It serves one thread at a time."""

    def __init__(
        self, runner: RankRunner, agent: Agent, training: Training, place: Placement
    ) -> None:
        self._comm = runner.communicator
        self._agent = agent
        self._gpu = int(os.environ["LOCAL_RANK"]) if training.use_gpu else -1
        self.rank = place.rank
        self.size = place.size
        #: How often the training has been started before, in this call of ``run``.
        self.attempt = place.attempt
        shards = runner.shards[: training.inputs]
        counts = [tuple(each) for each in place.row_counts[: training.inputs]]
        #: This rank's share of ``with_data``'s rows, or None without that.
        self.shard: Shard | None = shards[0] if shards else None
        #: Its share of the validation rows, or None.
        self.validation: Shard | None = shards[1] if shards[1:] else None
        #: The number of rows in every rank's shard.
        self.row_counts = counts[0] if counts else ()
        self.validation_row_counts = counts[1] if counts[1:] else ()

    @property
    def device(self) -> "torch.device":
        """This rank's GPU, or the CPU with ``use_gpu=False``."""
        import torch

        return torch.device("cpu") if self._gpu < 0 else torch.device("cuda", self._gpu)

    def data_loader(
        self,
        columns: Sequence[str],
        batch_size: int,
        shuffle: bool = False,
        seed: int = 0,
        *,
        validation: bool = False,
        collate: Callable[..., Any] | None = None,
        prefetch: int = 2,
        max_device_bytes: int | None = None,
    ) -> "ShardLoader":
        """Return this rank's rows in batches: tuples with a value for each column, on its device.

        All ranks get the same number of batches, none of them empty, so the last may have one row
        over ``batch_size``. It is not collective. Numbers, arrays and vectors come as tensors, and
        other types as lists. ``collate`` gets those values on the host, and returns the batch.

        Tensors of up to ``max_device_bytes`` stay on the device; the default is a quarter of its
        free memory. Otherwise a thread makes up to ``prefetch`` batches ahead.
        """
        from spark_collectives._loader.loader import ShardLoader

        shard = self.validation if validation else self.shard
        if shard is None:
            call = "with_data(df, validation)" if validation else "with_data(df)"
            raise ValueError(f"There are no rows to load. Call {call} on the TorchDistributor.")
        return ShardLoader(
            shard,
            self.validation_row_counts if validation else self.row_counts,
            self.rank,
            self.device,
            columns,
            batch_size,
            shuffle,
            seed,
            collate=collate,
            prefetch=prefetch,
            max_device_bytes=max_device_bytes,
        )

    def checkpoint(self, state: object) -> None:
        """Save this rank's ``state``, for :meth:`restore` when the training is started again.

        All ranks call it at the same point. It waits for the rank's collectives, and returns once
        all ranks' calls so far have been checked, and each value has a copy elsewhere. The value,
        which may be ``None``, must pickle to at most 16 GiB.
        """
        self._agent.settle()
        self._comm.checkpoint(state)

    def restore(self) -> Any:
        """Return this rank's value in the last whole checkpoint, or ``None``.

        It is not collective. Tensors that were on a GPU come back on this rank's.
        """
        return checkpoints.load(self._comm._client, self._comm._handle, self._gpu)

    def report(self, step: int, /, **values: SupportsFloat) -> None:
        """Report values, as in ``report(epoch, loss=0.3)``, for the Collectives tab to plot.

        It is not collective, and waits for no other rank and not for the driver.
        """
        self._comm.report(step, **values)


_current: TrainingContext | None = None


def install(runner: RankRunner, agent: Agent, training: Training, place: Placement) -> None:
    global _current
    _current = TrainingContext(runner, agent, training, place)


def get_context() -> TrainingContext:
    """Return the rank of the training process that calls it."""
    if _current is None:
        raise RuntimeError(
            "get_context works only in the function or script that "
            "spark_collectives.torch.TorchDistributor runs."
        )
    return _current
