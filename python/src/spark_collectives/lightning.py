"""Lightning's ``Trainer``, for a function that ``TorchDistributor`` runs."""

import os
import tempfile
from pathlib import Path
from typing import Any

import lightning.pytorch as pl
import torch
from lightning.pytorch import strategies

from spark_collectives._loader.spool import local_directory
from spark_collectives._torch.context import get_context
from spark_collectives._torch.training_run import TrainingRun, report_numbers

__all__ = ["Trainer"]

#: Their checkpoints are files that all ranks write and read together.
_SHARDED = (strategies.DeepSpeedStrategy, strategies.FSDPStrategy, strategies.ModelParallelStrategy)
_FILE = "job.ckpt"


class Trainer(pl.Trainer):
    """Spans the job's processes, and goes on from its last checkpoint after a fault.

    Each whole checkpoint that Lightning saves during :meth:`fit` also becomes the job's, so that
    no shared file system is needed. Give it the loaders of ``job.data_loader``.
    """

    callbacks: list[pl.Callback]

    def __init__(self, **arguments: Any) -> None:
        job = get_context()
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        layout: dict[str, Any] = {
            "accelerator": job.device.type,
            "devices": devices,
            "num_nodes": job.size // devices,
        }
        super().__init__(**(layout | arguments))
        self._restarts: _Restarts | None = None
        self.callbacks.append(_MetricReports())

    def fit(
        self,
        model: pl.LightningModule,
        train_dataloaders: Any = None,
        val_dataloaders: Any = None,
        datamodule: pl.LightningDataModule | None = None,
        ckpt_path: str | Path | None = None,
        weights_only: bool | None = None,
    ) -> None:
        """As Lightning's, but the job's checkpoint, if there is one, goes before ``ckpt_path``."""
        inputs = model, train_dataloaders, val_dataloaders, datamodule
        if isinstance(self.strategy, _SHARDED):
            super().fit(*inputs, ckpt_path, weights_only)
            return
        run = TrainingRun("lightning")
        with tempfile.TemporaryDirectory(dir=local_directory()) as directory:
            if run.restored:
                ckpt_path, weights_only = Path(directory, _FILE), False
            self._restarts = _Restarts(run, Path(directory))
            self.callbacks.insert(0, self._restarts)
            try:
                super().fit(*inputs, ckpt_path, weights_only)
            finally:
                self.callbacks = [each for each in self.callbacks if each is not self._restarts]
                self._restarts = None

    def save_checkpoint(
        self, filepath: str | Path, weights_only: bool | None = None, storage_options: Any = None
    ) -> None:
        super().save_checkpoint(filepath, weights_only, storage_options)
        if self._restarts and not weights_only:
            self._restarts.keep_saved(self)


class _Restarts(pl.Callback):
    """Carries the checkpoints of one fit to the job and back."""

    def __init__(self, run: TrainingRun, directory: Path) -> None:
        self._run = run
        self._directory = directory
        self._saved: dict[str, Any] = {}
        self._kept_step = -1
        self._max_steps: int | None = None
        # What the next step is to start from. Lightning saves none, so dropout would differ.
        self._random_state: list[torch.Tensor] | None = run.restored

    def on_save_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # Not the file, which may be remote or still on its way.
        self._saved = checkpoint

    def keep_saved(self, trainer: pl.Trainer) -> None:
        saved, self._saved = self._saved, {}
        if trainer.global_step != self._kept_step:
            self._kept_step, files = trainer.global_step, {}
            if trainer.is_global_zero:
                files[_FILE] = self._directory / _FILE
                torch.save(saved, files[_FILE])
            device = get_context().device
            on_gpu = [torch.cuda.get_rng_state(device)] if device.type == "cuda" else []
            self._run.checkpoint(files, [torch.get_rng_state(), *on_gpu])

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        # Only now is there a process group, and Lightning has yet to open the file.
        if self._run.restored:
            self._run.write_files(self._directory)

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # With max_steps, Lightning takes any checkpoint for one from within an epoch, and so ends
        # a finished epoch twice, which skips the next. It decides that before training starts.
        if self._run.restored:
            self._max_steps, trainer.fit_loop.epoch_loop.max_steps = trainer.max_steps, -1

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._max_steps is not None:
            trainer.fit_loop.epoch_loop.max_steps, self._max_steps = self._max_steps, None

    on_fit_end = on_train_start

    def on_train_batch_start(self, *unused: Any, **unused_named: Any) -> None:
        if self._random_state:
            (on_cpu, *on_gpu), self._random_state = self._random_state, None
            torch.set_rng_state(on_cpu)
            if on_gpu:
                torch.cuda.set_rng_state(on_gpu[0], get_context().device)


class _MetricReports(pl.Callback):
    def on_train_batch_end(self, trainer: pl.Trainer, *unused: Any, **unused_named: Any) -> None:
        every = trainer.log_every_n_steps  # type: ignore[attr-defined]
        if every and trainer.global_step % every == 0:
            report_numbers(trainer.global_step, trainer.callback_metrics)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        report_numbers(trainer.global_step, trainer.callback_metrics)
