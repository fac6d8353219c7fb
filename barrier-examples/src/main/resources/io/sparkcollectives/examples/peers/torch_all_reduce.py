"""One rank of torch.distributed. For each line "COUNT CALLS" it prints the seconds they took."""

import sys
import time

import torch
import torch.distributed as dist


def serve(backend: str, store: str, rank: int, size: int, gpu: int) -> None:
    on_gpu = backend == "nccl"
    if on_gpu:
        torch.cuda.set_device(gpu)
    device = f"cuda:{gpu}" if on_gpu else "cpu"
    dist.init_process_group(backend, store=dist.FileStore(store, size), rank=rank, world_size=size)

    def all_reduce(tensor: torch.Tensor) -> None:
        dist.all_reduce(tensor)
        if on_gpu:
            torch.cuda.synchronize()

    values = torch.zeros(0)
    for line in sys.stdin:
        count, calls = map(int, line.split())
        if len(values) != count:
            values = torch.zeros(count, device=device)
            values[-1] = 1
            all_reduce(values)
            if values[-1] != size:
                raise SystemExit(f"The sum is {values[-1]}, not {size}.")
        all_reduce(torch.zeros(1, device=device))  # All start together.
        began = time.perf_counter()
        for _ in range(calls):
            all_reduce(values)
        print("seconds", time.perf_counter() - began, flush=True)


serve(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
