"""Trains a torch classifier of images on all ranks, and scores it on images that were held out."""

import json

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import common
from spark_collectives.torch import TorchDistributor, get_context

#: Of all ranks together.
BATCH_ROWS = 128


def train(epochs: int, scale: float, classes: int) -> dict[str, object]:
    job = get_context()
    on_gpu = job.device.type == "cuda"
    dist.init_process_group("nccl" if on_gpu else "gloo")
    torch.manual_seed(0)
    width = job.shard.width("pixels")
    layers = torch.nn.Linear(width, 128), torch.nn.ReLU(), torch.nn.Linear(128, classes)
    model = DistributedDataParallel(torch.nn.Sequential(*layers).to(job.device))
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)

    first = 0
    if saved := job.restore():
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        first = saved["epoch"] + 1
    loader = job.data_loader(["pixels", "label"], max(1, BATCH_ROWS // job.size), shuffle=True)
    for epoch in range(first, epochs):
        loader.set_epoch(epoch)
        for x, y in loader:
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(x.float() / scale), y.long())
            loss.backward()
            optimizer.step()
        job.report(epoch, loss=loss.item())
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}
        job.checkpoint(state)

    held_out = job.data_loader(["pixels", "label"], 1024, validation=True)
    with torch.no_grad():
        right = sum((model(x.float() / scale).argmax(1) == y).sum() for x, y in held_out)
    dist.all_reduce(right)
    dist.destroy_process_group()
    accuracy = right.item() / held_out.total_rows
    return {"backend": "nccl" if on_gpu else "cpu", "ranks": job.size, "accuracy": accuracy}


def main() -> None:
    parser = common.options(__doc__)
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()
    images = common.load(arguments)
    scale, label = images.selectExpr("max(array_max(pixels))", "max(label)").first()
    if label is None:
        parser.error("the input has no rows")
    held_out = "pmod(hash(pixels), 5) = 0"

    use_gpu = common.has_gpus(images.sparkSession)
    result = (
        TorchDistributor(arguments.ranks, local_mode=False, use_gpu=use_gpu)
        .with_data(images.where(f"not {held_out}"), validation=images.where(held_out))
        .run(train, arguments.epochs, float(scale), int(label) + 1)
    )

    text = "{accuracy:.1%} of held-out images right, on {ranks} ranks ({backend})"
    print(json.dumps(result) if arguments.json else text.format(**result))


if __name__ == "__main__":
    main()
