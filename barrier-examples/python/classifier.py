"""Trains a torch classifier of images on all ranks, and scores it on images that were held out."""

import json
from functools import partial

import numpy as np
import torch

import common
from spark_collectives import Communicator, Shard
from spark_collectives.torch import all_reduce_gradients, broadcast_parameters, device

BATCH_ROWS = 128


def tensors(comm: Communicator, shard: Shard) -> tuple[torch.Tensor, torch.Tensor]:
    pixels = torch.from_numpy(shard.to_numpy("pixels")).to(device(comm), torch.float32)
    return pixels, torch.from_numpy(shard.to_numpy("label")).to(device(comm), torch.int64)


def train(epochs: int, comm: Communicator, training: Shard, validation: Shard) -> object:
    x, y = tensors(comm, training)
    # The greatest pixel, label and row count. Every rank must take the same number of steps.
    greatest = np.array([x.max().item(), y.max().item(), len(y)] if len(y) else [0, 0, 0], float)
    comm.all_reduce(greatest, "max")
    scale, classes = greatest[0], int(greatest[1]) + 1
    steps = max(1, round(greatest[2] * comm.size / BATCH_ROWS))

    torch.manual_seed(comm.rank)
    layers = [torch.nn.Linear(x.shape[1], 128), torch.nn.ReLU(), torch.nn.Linear(128, classes)]
    model = torch.nn.Sequential(*layers).to(device(comm))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    broadcast_parameters(comm, model)
    for _ in range(epochs):
        for batch in torch.randperm(len(y), device=device(comm)).tensor_split(steps):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(x[batch] / scale), y[batch]).backward()
            all_reduce_gradients(comm, model, weight=len(batch))
            optimizer.step()

    x, y = tensors(comm, validation)
    score = np.array([(model(x / scale).argmax(1) == y).sum().item(), len(y)])
    comm.all_reduce(score, "sum")
    result = {"backend": comm.backend, "ranks": comm.size, "accuracy": score[0] / score[1]}
    return {name: [value] for name, value in result.items()} if comm.rank == 0 else None


def main() -> None:
    parser = common.options(__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()
    images = common.load(arguments)
    held_out = "pmod(hash(pixels), 5) = 0"

    result = common.on_ranks(images.where(f"not {held_out}"), arguments).map_ranks(
        partial(train, arguments.epochs),
        "backend string, ranks int, accuracy double",
        other=images.where(held_out),
    )

    row = result.collect()[0]
    if arguments.json:
        print(json.dumps(row.asDict()))
    else:
        print(f"{row.accuracy:.1%} of held-out images right, on {row.ranks} ranks ({row.backend})")


if __name__ == "__main__":
    main()
