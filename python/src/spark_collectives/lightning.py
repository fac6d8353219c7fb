"""Lightning's ``Trainer``, for a function that ``TorchDistributor`` runs."""

import io
import os
import tempfile
from pathlib import Path
from typing import Any

import lightning.pytorch as pl
import torch
from lightning.pytorch import strategies

from spark_collectives._torch.context import get_context
from spark_collectives._torch.training_run import TrainingRun, report_numbers

__all__ = ["Trainer"]

#: Their checkpoints are files that all ranks write and read together.
_SHARDED = (strategies.DeepSpeedStrategy, strategies.FSDPStrategy, strategies.ModelParallelStrategy)


class Trainer(pl.Trainer):
    """Spans the job's processes, and goes on from its last checkpoint after a fault.

    Each whole checkpoint that Lightning saves during :meth:`fit` also becomes the job's, so that
    no shared file system is needed. Give it the loaders of ``job.data_loader``.
    """

    def __init__(self, **arguments: Any) -> None:
        job = get_context()
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        layout: dict[str, Any] = {
            "accelerator": job.device.type,
            "devices": devices,
            "num_nodes": job.size // devices,
        }
        super().__init__(**(layout | arguments))
        self._run_of_fit: TrainingRun | None = None
        self._job_callback = _LightningCallback()
        self.callbacks.insert(0, self._job_callback)  # type: ignore[attr-defined]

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
        run = None if isinstance(self.strategy, _SHARDED) else TrainingRun("lightning")
        with tempfile.TemporaryDirectory() as directory:
            if run and (saved := run.restore()):
                ckpt_path, weights_only = Path(directory, "job.ckpt"), False
                ckpt_path.write_bytes(saved.pop("file"))
                self._job_callback.random_state = saved["random"]
            self._run_of_fit = run
            try:
                data = train_dataloaders, val_dataloaders, datamodule
                super().fit(model, *data, ckpt_path, weights_only)
            finally:
                self._run_of_fit, self._job_callback.random_state = None, []

    def save_checkpoint(
        self, filepath: str | Path, weights_only: bool | None = None, storage_options: Any = None
    ) -> None:
        super().save_checkpoint(filepath, weights_only, storage_options)
        checkpoint, self._job_callback.checkpoint = self._job_callback.checkpoint, None
        if self._run_of_fit and not weights_only:
            file = io.BytesIO()
            torch.save(checkpoint, file)
            self._run_of_fit.checkpoint({"file": file.getvalue(), "random": _random_state()})


class _LightningCallback(pl.Callback):
    def __init__(self) -> None:
        #: What is being saved. Every rank has it, though only rank 0 writes it.
        self.checkpoint: dict[str, Any] | None = None
        #: What the next step is to start from. Lightning saves none, so dropout would differ.
        self.random_state: list[torch.Tensor] = []
        self._max_steps: int | None = None

    def on_fit_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # With max_steps, Lightning takes any checkpoint for one from within an epoch, and so ends
        # a finished epoch twice, which skips the next. It decides that before training starts.
        if self.random_state:
            self._max_steps, trainer.fit_loop.epoch_loop.max_steps = trainer.max_steps, -1

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._max_steps is not None:
            trainer.fit_loop.epoch_loop.max_steps, self._max_steps = self._max_steps, None

    on_fit_end = on_train_start

    def on_save_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self.checkpoint = checkpoint

    def on_train_batch_start(self, *unused: Any, **unused_named: Any) -> None:
        if self.random_state:
            (on_cpu, *on_gpu), self.random_state = self.random_state, []
            torch.set_rng_state(on_cpu)
            if on_gpu:
                torch.cuda.set_rng_state(on_gpu[0], get_context().device)

    def on_train_batch_end(self, trainer: pl.Trainer, *unused: Any, **unused_named: Any) -> None:
        every = trainer.log_every_n_steps  # type: ignore[attr-defined]
        if every and trainer.global_step % every == 0:
            report_numbers(trainer.global_step, trainer.callback_metrics)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        report_numbers(trainer.global_step, trainer.callback_metrics)


def _random_state() -> list[torch.Tensor]:
    device = get_context().device
    on_gpu = [torch.cuda.get_rng_state(device)] if device.type == "cuda" else []
    return [torch.get_rng_state(), *on_gpu]
