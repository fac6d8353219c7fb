"""Training with torch.

:class:`TorchDistributor` runs any ``torch.distributed`` function or script under supervision.

The other functions train a model over a ``comm``, within ``map_ranks`` or ``run``.
Call :func:`broadcast_parameters` once, and :func:`all_reduce_gradients` between each
``loss.backward()`` and ``optimizer.step()``. Both match tensors by name, and raise
``CollectiveMismatchException`` if the ranks' models differ.
"""

import math
from weakref import WeakSet

import numpy as np
import torch
from numpy.typing import NDArray

from spark_collectives._comm.communicator import Communicator
from spark_collectives._loader.loader import ShardLoader
from spark_collectives._torch import dense, pickled
from spark_collectives._torch.context import TrainingContext, get_context
from spark_collectives._torch.distributor import TorchDistributor
from spark_collectives._torch.model_tensors import (
    NamedTensors,
    buffers_of,
    describe,
    digest,
    parameters_of,
    refuse,
    statistics_of,
)

__all__ = [
    "ShardLoader",
    "TorchDistributor",
    "TrainingContext",
    "all_reduce_gradients",
    "broadcast_parameters",
    "device",
    "get_context",
]

_BUCKET_BYTES = 32 << 20

#: What a rank has of a gradient or a statistic. The sum over all ranks is of the greatest kind.
_ABSENT, _SPARSE, _DENSE = range(3)

#: The models whose buffers are this rank's own work.
_HAD_ROWS: WeakSet[torch.nn.Module] = WeakSet()


def device(comm: Communicator) -> torch.device:
    """Return this rank's GPU, or the CPU on the CPU backend."""
    return torch.device("cpu") if comm.device < 0 else torch.device("cuda", comm.device)


def broadcast_parameters(
    comm: Communicator, model: torch.nn.Module, root: int = 0, *, bucket_bytes: int = _BUCKET_BYTES
) -> None:
    """Copy the root's parameters and buffers, of any dtype and layout, into every rank's model."""
    tensors = dict(sorted((parameters_of(model) | buffers_of(model)).items()))
    description = describe(tensors) | {"root": str(root), "bucket_bytes": str(bucket_bytes)}
    if _differ(_gather(comm, digest(description))):
        refuse(comm, description)
    with torch.no_grad():
        _broadcast(comm, tensors, root, bucket_bytes, write=comm.rank != root)


def all_reduce_gradients(
    comm: Communicator,
    model: torch.nn.Module,
    *,
    weight: float = 1.0,
    bucket_bytes: int = _BUCKET_BYTES,
) -> None:
    """Replace each gradient by its mean over the ranks, with the same bits on all of them.

    Where batches differ in size, pass this rank's number of rows as ``weight``: the result is then
    the gradient of the mean loss over all rows. A gradient that a rank lacks counts as zero, and
    one that all ranks lack stays None. One that is sparse on all ranks stays sparse.

    The running statistics of norm layers in training are averaged likewise. A rank that has
    never had rows also takes its other buffers from the first rank that has.
    """
    if not (math.isfinite(weight) and weight >= 0):
        raise ValueError(f"weight must be finite and at least 0, but is {weight}.")
    trained = {name: each for name, each in parameters_of(model).items() if each.requires_grad}
    statistics, in_training = statistics_of(model)
    description = describe(trained | statistics) | {"bucket_bytes": str(bucket_bytes)}
    own = [_kind_of_gradient(each) for each in trained.values()]
    own += [_DENSE if id(each) in in_training else _ABSENT for each in statistics.values()]
    kinds = np.array(own if weight else [_ABSENT] * len(own), np.uint8)

    if weight:
        _HAD_ROWS.add(model)
    idle = model not in _HAD_ROWS
    weights, all_idle, models, all_kinds = _gather(
        comm, weight, idle, digest(description), digest(kinds.data.hex())
    )
    if _differ(models):
        refuse(comm, description)
    if _differ(all_kinds):
        comm.all_reduce(kinds, "max")

    share = float(weight / weights.sum()) if weight else 0.0
    with torch.no_grad():
        gradients, sparse = _prepare_gradients(trained, kinds[: len(trained)])
        # By way of data, which autograd does not watch: a graph that is kept may have saved them.
        changed = zip(statistics.values(), kinds[len(trained) :], strict=True)
        averaged = gradients + [each.data for each, kind in changed if kind != _ABSENT]
        dense.weighted_sum(comm, averaged, share, bucket_bytes)
        if sparse:
            pickled.sum_gradients(comm, sparse, share)
        if weights.any() and all_idle.any():
            others = {
                name: each for name, each in buffers_of(model).items() if name not in statistics
            }
            _copy_buffers(comm, others, int(np.argmax(weights > 0)), bucket_bytes, write=idle)


def _gather(comm: Communicator, *own: float) -> NDArray[np.float64]:
    """Return a row for each number, with every rank's value of it."""
    table = np.empty((comm.size, len(own)))
    comm.all_gather(np.array([float(each) for each in own]), out=table)
    return table.T


def _differ(values: NDArray[np.float64]) -> bool:
    return bool(values.min() != values.max())


def _broadcast(
    comm: Communicator, tensors: NamedTensors, root: int, bucket_bytes: int, write: bool
) -> None:
    dense.broadcast(comm, list(filter(dense.is_dense, tensors.values())), root, bucket_bytes, write)
    if others := {name: each for name, each in tensors.items() if not dense.is_dense(each)}:
        pickled.broadcast(comm, others, root, write)


def _copy_buffers(
    comm: Communicator, buffers: NamedTensors, root: int, bucket_bytes: int, write: bool
) -> None:
    # A buffer may take its shape from the rows that it has seen, as an observer's does.
    shapes = [(name, each.dtype, each.layout, each.size()) for name, each in buffers.items()]
    if _differ(_gather(comm, digest(shapes))):
        pickled.broadcast(comm, buffers, root, write)
    else:
        _broadcast(comm, buffers, root, bucket_bytes, write)


def _kind_of_gradient(parameter: torch.Tensor) -> int:
    if parameter.grad is None:
        return _ABSENT
    return _DENSE if dense.is_dense(parameter) and dense.is_dense(parameter.grad) else _SPARSE


def _prepare_gradients(
    parameters: NamedTensors, kinds: NDArray[np.uint8]
) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Return the dense gradients, made where they lack, and the parameters with sparse ones."""
    gradients, sparse = [], []
    for parameter, kind in zip(parameters.values(), kinds.tolist(), strict=True):
        if kind == _ABSENT:
            parameter.grad = None
        elif kind == _SPARSE:
            sparse.append(parameter)
        else:
            if parameter.grad is None:
                dtype = getattr(parameter, "grad_dtype", None)  # Older torch has no such attribute.
                parameter.grad = torch.zeros_like(parameter, dtype=dtype)
            elif not dense.is_dense(parameter.grad):
                parameter.grad = parameter.grad.to_dense()
            gradients.append(parameter.grad)
    return gradients, sparse
