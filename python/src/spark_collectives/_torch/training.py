"""What a training process is to run, and where."""

import json
import os
import re
import site
import sys
import sysconfig
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Training:
    """A function or a script, as the driver hands it to every rank's launcher."""

    #: A function, its arguments and its keywords, pickled together.
    call: bytes | None = None
    script: str | None = None
    #: The driver's copy of the script, for a host that has no such file.
    source: bytes | None = None
    arguments: list[str] = field(default_factory=list)
    use_gpu: bool = True
    #: The driver's GPUs, for ranks to which Spark hands out none.
    driver_gpus: list[str] = field(default_factory=list)
    #: How many of the stage's inputs are the user's.
    inputs: int = 0
    #: In local mode, the file for rank 0's value.
    value_path: str | None = None

    @property
    def is_local(self) -> bool:
        return self.value_path is not None


@dataclass(frozen=True)
class Placement:
    """The JVM's record of this name."""

    rank: int
    size: int
    attempt: int
    store_host: str
    store_port: int
    gpus: list[str]
    defaults: dict[str, str]
    row_counts: list[list[int]]

    @staticmethod
    def parse(text: bytes) -> "Placement":
        fields = json.loads(text).items()
        return Placement(**{re.sub("([A-Z])", r"_\1", name).lower(): each for name, each in fields})


def environment(training: Training, place: Placement) -> dict[str, str]:
    """Return this process's variables, with torchrun's and the rank's GPU.

    As under PySpark's class, a task is a node with one process, and local mode is one node.
    """
    per_node = place.size if training.is_local else 1
    node, local_rank = divmod(place.rank, per_node)
    defaults = {
        **place.defaults,
        # Reading torch's flight recorder takes time for each entry, old or new.
        "TORCH_FR_BUFFER_SIZE": os.environ.get("TORCH_NCCL_TRACE_BUFFER_SIZE", "1024"),
        # Only then does an entry tell a rank that waits from one that is behind a long kernel.
        "TORCH_NCCL_ENABLE_TIMING": "1",
        **({"OMP_NUM_THREADS": "1"} if per_node > 1 else {}),
    }
    fixed = {
        "RANK": place.rank,
        "WORLD_SIZE": place.size,
        "LOCAL_RANK": local_rank,
        "LOCAL_WORLD_SIZE": per_node,
        "GROUP_RANK": node,
        "GROUP_WORLD_SIZE": place.size // per_node,
        "NODE_RANK": node,
        "ROLE_NAME": "default",
        "ROLE_RANK": place.rank,
        "ROLE_WORLD_SIZE": place.size,
        "MASTER_ADDR": place.store_host,
        "MASTER_PORT": place.store_port,
        "TORCHELASTIC_RUN_ID": f"{place.store_host}-{place.store_port}",
        "TORCHELASTIC_RESTART_COUNT": place.attempt,
        "TORCHELASTIC_MAX_RESTARTS": 0,
        "TORCHELASTIC_USE_AGENT_STORE": False,
        # In its other modes torch's watchdog aborts NCCL, which hands garbage to the optimizer.
        "TORCH_NCCL_ASYNC_ERROR_HANDLING": 3,
        "PYTHONPATH": _added_paths(),
        **_gpu_variables(training, place),
    }
    return {**defaults, **os.environ, **{name: str(value) for name, value in fixed.items()}}


def _added_paths() -> str:
    """Leave out the interpreter's own, which would mislead any other Python that is started."""
    standard = sysconfig.get_path("stdlib")
    own = {"", standard, os.path.join(standard, "lib-dynload"), *site.getsitepackages()}
    return os.pathsep.join(path for path in sys.path if path not in own)


def _gpu_variables(training: Training, place: Placement) -> dict[str, str]:
    if training.is_local:
        addresses = training.driver_gpus[: place.size]
        if not addresses:
            return {}
    elif not training.use_gpu:
        addresses = []
    elif place.gpus:
        addresses = place.gpus
    elif training.driver_gpus:
        addresses = [training.driver_gpus[place.rank % len(training.driver_gpus)]]
    else:
        return {"CUDA_VISIBLE_DEVICES": _nth_visible(place.rank)}
    return {"CUDA_VISIBLE_DEVICES": ",".join(map(_cuda_name, addresses))}


def visible_gpus() -> list[str]:
    return os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(",", " ").split()


def _cuda_name(address: str) -> str:
    """A discovery script may print the host's numbers, or count the visible GPUs."""
    return (
        address
        if address in visible_gpus() or not address.isdigit()
        else _nth_visible(int(address))
    )


def _nth_visible(index: int) -> str:
    visible = visible_gpus()
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return str(index)
    if index >= len(visible):
        raise RuntimeError(
            f"This rank is to use GPU {index}, but CUDA_VISIBLE_DEVICES is "
            f"'{','.join(visible)}'. Make that GPU visible, or pass use_gpu=False."
        )
    return visible[index]
