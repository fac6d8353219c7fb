"""Runs a torch.distributed function or script under supervision. Call it on the driver."""

import copy
import io
import operator
import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import torch
from pyspark import cloudpickle
from pyspark.sql import DataFrame, SparkSession

from spark_collectives._comm.checkpoints import RankUnpickler
from spark_collectives._driver.channel import is_remote
from spark_collectives._driver.dataset import Collectives, name_of, positive_duration
from spark_collectives._torch.launcher import launch
from spark_collectives._torch.local_mode import run_locally
from spark_collectives._torch.training import Training, visible_gpus

_IGNORE_SSL = "pytorch.spark.distributor.ignoreSsl"
_LOCAL_SETTINGS = ("spark.collectives.timeout", "spark.collectives.stallTimeout")


class TorchDistributor:
    """Takes the place of ``pyspark.ml.torch.distributor.TorchDistributor``.

    Each rank is a process with torchrun's variables, which uses torch's own NCCL or Gloo. With
    ``local_mode`` all run on the driver's host, and otherwise each in a task, where
    ``num_processes=None`` means one for each GPU or task slot.
    """

    def __init__(
        self,
        num_processes: int | None = 1,
        local_mode: bool = True,
        use_gpu: bool = True,
        _ssl_conf: str = _IGNORE_SSL,
    ) -> None:
        if local_mode if num_processes is None else operator.index(num_processes) < 1:
            raise ValueError(
                f"num_processes has to be a positive integer, or None with local_mode=False, but "
                f"is {num_processes}."
            )
        self.num_processes = num_processes
        self.local_mode = local_mode
        self.use_gpu = use_gpu
        self._ssl_conf = _ssl_conf
        self._session = SparkSession.active()
        self._inputs: list[DataFrame] = []
        self._timeout: timedelta | None = None
        self._checkpoint_dir: str | None = None
        self._driver_gpus = self._find_gpus() if use_gpu else []
        if local_mode and 0 < len(self._driver_gpus) < (num_processes or 0):
            self.num_processes = len(self._driver_gpus)
            warnings.warn(
                f"num_processes is {num_processes}, but the driver has {self.num_processes} GPUs. "
                "Only that many processes will run.",
                stacklevel=2,
            )

    def _setting(self, key: str) -> str:
        return self._session.conf.get(key, None) or ""

    def _find_gpus(self) -> list[str]:
        """Return the driver's GPUs, if the ranks are to use those."""
        master = self._setting("spark.master")
        if not (self.local_mode or master == "local" or master.startswith("local[")):
            if not self._setting("spark.executor.resource.gpu.amount"):
                raise RuntimeError(
                    "use_gpu is True, but Spark gives the executors no GPUs. Set "
                    "spark.executor.resource.gpu.amount, or pass use_gpu=False."
                )
            return []
        is_client = is_remote(self._session)
        if is_client and not self.local_mode:
            return []
        if not is_client and (given := self._session.sparkContext.resources.get("gpu")):
            return list(given.addresses)
        if (count := torch.cuda.device_count()) == 0:
            raise RuntimeError("use_gpu is True, but torch sees no GPU here. Pass use_gpu=False.")
        return visible_gpus()[:count] or [str(number) for number in range(count)]

    def _with(self, **fields: object) -> "TorchDistributor":
        other = copy.copy(self)
        vars(other).update(fields)
        return other

    def _require_tasks(self, method: str) -> None:
        if self.local_mode:
            raise ValueError(
                f"{method} needs ranks that are Spark tasks. Pass local_mode=False, which also "
                "works with a local master."
            )

    def with_data(self, df: DataFrame, validation: DataFrame | None = None) -> "TorchDistributor":
        """Return a distributor whose ranks each get a share of the rows, equal to within one."""
        self._require_tasks("with_data")
        return self._with(_inputs=[df] if validation is None else [df, validation])

    def checkpoint_dir(self, path: "str | os.PathLike[str]") -> "TorchDistributor":
        """Return a distributor that also keeps checkpoints in a directory of a Hadoop file system.

        A later run with the same directory and number of processes restores the last of them.
        """
        self._require_tasks("checkpoint_dir")
        return self._with(_checkpoint_dir=os.fspath(path))

    def timeout(self, timeout: timedelta | float) -> "TorchDistributor":
        """Return a distributor with another wait for a late rank. A number is in seconds."""
        return self._with(_timeout=positive_duration(timeout))

    def run(
        self, train_object: "Callable[..., Any] | str | os.PathLike[str]", *args: Any, **kwargs: Any
    ) -> Any:
        """Run a function with these arguments, or a script with them as its command line.

        It returns rank 0's value, or None for a script, once all ranks have ended with the same
        calls. A task's process that is lost starts all ranks again. An exception or a mismatch
        does not, and is raised here as a :class:`CollectiveException`.
        """
        training = replace(
            _training_of(train_object, args, kwargs),
            use_gpu=self.use_gpu,
            driver_gpus=self._driver_gpus,
            inputs=len(self._inputs),
        )
        if self.local_mode:
            value = run_locally(training, self.num_processes or 1, self._local_settings())
        else:
            name = os.path.basename(training.script) if training.script else name_of(train_object)
            value = self._run_tasks(training, name)
        if training.call is None:
            return None
        if value is None:
            raise RuntimeError("Rank 0 exited before its function had returned a value.")
        return RankUnpickler(io.BytesIO(value), 0 if torch.cuda.is_available() else -1).load()

    def _local_settings(self) -> dict[str, str]:
        settings = {key: value for key in _LOCAL_SETTINGS if (value := self._setting(key))}
        if self._timeout is not None:
            settings[_LOCAL_SETTINGS[0]] = f"{-(-self._timeout // timedelta(milliseconds=1))}ms"
        return settings

    def _run_tasks(self, training: Training, name: str) -> bytes | None:
        is_encrypted = self._setting("spark.ssl.enabled").lower() == "true"
        if is_encrypted and self._setting(self._ssl_conf).lower() != "true":
            raise RuntimeError(
                "spark.ssl.enabled is set, but torch sends gradients and weights unencrypted. To "
                f"allow that, set {self._ssl_conf}=true."
            )
        size = self.num_processes
        rows, *other = self._inputs or [self._session.range(0, 0, 1, size or 1)]
        ranks = Collectives.on(rows)._with(training=True, checkpoint_dir=self._checkpoint_dir)
        if size is not None:
            ranks = ranks.ranks(size)
        if self._inputs or size is None:
            ranks = ranks.balanced()
        if self._timeout is not None:
            ranks = ranks.timeout(self._timeout)
        value: bytes | None = ranks._run(partial(launch, training), name, next(iter(other), None))[
            0
        ]
        return value


def _training_of(train_object: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Training:
    if isinstance(train_object, str | os.PathLike):
        if kwargs:
            raise ValueError("A script takes no keyword arguments. Pass strings like '--lr=0.1'.")
        path = Path(train_object)
        source = path.read_bytes() if path.is_file() else None
        return Training(script=os.fspath(train_object), source=source, arguments=[*map(str, args)])
    if not callable(train_object):
        raise TypeError(
            f"run takes a function or a script's path, not a {type(train_object).__name__}."
        )
    try:
        return Training(call=cloudpickle.dumps((train_object, args, kwargs)))
    except Exception as error:
        raise TypeError(
            f"The training function and its arguments cannot be sent to the ranks: {error}. Use "
            "only values that can be pickled, and pass a DataFrame through with_data."
        ) from error
