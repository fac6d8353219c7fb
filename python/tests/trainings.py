"""Trainings for the tests and the benchmark of TorchDistributor. PySpark's class runs them too."""

import ctypes
import os
import signal
import socket
import stat
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import torch
import torch.distributed as dist
from pyspark import cloudpickle
from torch import nn
from torch.nn.parallel import DistributedDataParallel

cloudpickle.register_pickle_by_value(sys.modules[__name__])

ON_GPU = os.environ.get("TEST_BACKEND") == "nccl"
DEVICE = "cuda" if ON_GPU else "cpu"


def start():
    """Join the default group, and return this rank and whether it is the last."""
    if ON_GPU:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if ON_GPU else "gloo")
    return dist.get_rank(), dist.get_rank() == dist.get_world_size() - 1


def network(hidden=8, norm=True):
    torch.manual_seed(0)
    middle = nn.BatchNorm1d(hidden) if norm else nn.Identity()
    layers = nn.Linear(4, hidden), middle, nn.ReLU(), nn.Dropout(0.2), nn.Linear(hidden, 1)
    return nn.Sequential(*layers).to(DEVICE)


def optimizer_of(model):
    return torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)


def gradients(model, number):
    torch.manual_seed(1000 * dist.get_rank() + number)
    rows = torch.randn(16, 4).to(DEVICE)
    model.zero_grad()
    (model(rows) - rows.sum(1, keepdim=True)).square().mean().backward()


def fit(model, steps, optimizer=None):
    optimizer = optimizer or optimizer_of(model)
    for number in steps:
        gradients(model, number)
        optimizer.step()


def weights(state):
    return {name: tensor.tolist() for name, tensor in state.items()}


def four_ways(directory):
    """Return the weights of DDP with batch norm and with join, of FSDP2, and after DCP's files."""
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    def sharded():
        model = network(norm=False)
        for module in (model[0], model):
            fully_shard(module, mesh=mesh)
        return model, optimizer_of(model)

    def whole(model):
        return weights({name: each.full_tensor() for name, each in model.state_dict().items()})

    rank, _ = start()
    results = {}
    model = DistributedDataParallel(network())
    fit(model, range(4))
    results["batch norm"] = weights(model.module.state_dict())

    model = DistributedDataParallel(network(norm=False))
    with model.join():
        fit(model, range(2 + 2 * rank))
    results["join"] = weights(model.module.state_dict())

    mesh = init_device_mesh(DEVICE, (dist.get_world_size(),))
    model, optimizer = sharded()
    fit(model, range(3), optimizer)
    results["FSDP2"] = whole(model)

    state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
    dcp.save(state, checkpoint_id=directory)
    model, optimizer = sharded()
    state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
    dcp.load(state, checkpoint_id=directory)
    set_state_dict(
        model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
    )
    fit(model, range(3, 5), optimizer)
    results["checkpoint"] = whole(model)
    dist.destroy_process_group()
    return results


# Faults. Each hits the process that calls it.


def kill_process():
    os.kill(os.getpid(), signal.SIGKILL)


def executor_pid():
    pid = os.getpid()
    while Path(f"/proc/{pid}/comm").read_text() != "java\n":
        pid = int(Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[1])
    assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_bytes()
    return pid


def kill_executor():
    os.kill(executor_pid(), signal.SIGKILL)
    time.sleep(600)


def hold_gil():
    ctypes.PyDLL(None).sleep(600)


def sleep_in_loader():
    time.sleep(600)


def raise_error():
    raise ValueError("this batch is bad")


def silence_links():
    """Put a socket that leads nowhere in the place of each TCP connection, which stays open."""
    if ON_GPU:
        torch.cuda.synchronize()
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                real = socket.socket(fileno=os.dup(descriptor))
                if real.family != socket.AF_UNIX and real.getpeername():
                    near, far = socket.socketpair()
                    near.setblocking(os.get_blocking(descriptor))
                    os.dup2(near.fileno(), descriptor)
                    real.detach(), far.detach()


class SlowToPickle:
    def __reduce__(self):
        time.sleep(1.5)
        return int, ()


class KillsWhenPickled:
    def __reduce__(self):
        time.sleep(0.5)  # The other ranks have stored their parts by then.
        kill_process()


def note(directory, name, text=""):
    Path(directory, name).write_text(str(text))


def note_start(directory):
    """Leave this process's number, under its attempt and rank."""
    name = f"pid-{os.environ['TORCHELASTIC_RESTART_COUNT']}-{os.environ['RANK']}"
    note(directory, name, os.getpid())


def with_fault(directory, fault):
    """Train with DDP, while the last rank departs from the others in its fourth step."""
    note_start(directory)
    _, is_last = start()
    try:
        if fault == "another layer":
            # DDP would import this first, which takes seconds and is no part of the fault.
            import_module("torch._dynamo")
            dist.barrier()
        if is_last and fault == "another layer":
            note(directory, "fault", time.time())
        model = DistributedDataParallel(
            network(9 if is_last and fault == "another layer" else 8, norm=False)
        )
        for number in range(4):
            gradients(model, number) if number < 3 else last_step(directory, fault, is_last, model)
        if ON_GPU:
            torch.cuda.synchronize()
    finally:
        dist.destroy_process_group()


def last_step(directory, fault, is_last, model):
    if is_last:
        note(directory, "fault", time.time())
    if fault == "another size":
        dist.all_reduce(torch.ones(2_000_000 if is_last else 1_000_000, device=DEVICE))
    elif not is_last:
        gradients(model, 3)
    elif fault == "barrier":
        dist.barrier()
    elif fault != "a step fewer":
        fault()
        gradients(model, 3)


def resuming(directory, faults):
    """Train from checkpoints. In attempt n, the last rank meets the nth fault in step 2n + 1."""
    from spark_collectives.torch import get_context

    note_start(directory)
    rank, is_last = start()
    job = get_context()
    # DDP reorders its buckets after one step, so only a sum of two keeps its bits in any case.
    model = DistributedDataParallel(network())
    optimizer = optimizer_of(model)
    first = 0
    if saved := job.restore():
        model.module.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        first = saved["step"] + 1
    note(directory, f"first-{job.attempt}-{rank}", first)
    for number in range(first, 7):
        is_due = is_last and job.attempt < len(faults) and number == 2 * job.attempt + 1
        fault = faults[job.attempt] if is_due else lambda: None
        if is_due:
            note(directory, "fault", time.time())
        extra = fault()
        fit(model, [number], optimizer)
        state = {"model": model.module.state_dict(), "optimizer": optimizer.state_dict()}
        job.checkpoint({**state, "step": number, "extra": extra})
    return weights(model.module.state_dict())
