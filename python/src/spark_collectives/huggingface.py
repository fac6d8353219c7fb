"""Hugging Face's ``Trainer``, for a function that ``TorchDistributor`` runs."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.utils import recursively_apply
from torch.utils.data import DataLoader, IterableDataset
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR

from spark_collectives._comm.shard import Shard
from spark_collectives._loader.loader import ShardLoader
from spark_collectives._loader.spool import local_directory
from spark_collectives._torch.context import get_context
from spark_collectives._torch.training_run import TrainingRun, report_numbers

__all__ = ["Trainer"]


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Takes ``job.shard`` and ``job.validation`` as datasets, and goes on after a fault.

    Hugging Face's own class would divide a shard among the ranks again. Here each row comes once
    an epoch, and the data collator gets it as a dict. Each whole checkpoint also becomes the job's,
    so that no shared file system is needed. Other datasets work as they always do.
    """

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        *more: Any,
        **named: Any,
    ) -> None:
        datasets = _Rows.of(train_dataset), _Rows.of(eval_dataset)
        super().__init__(model, args, data_collator, *datasets, *more, **named)
        if self.args.world_size != get_context().size:
            raise ValueError(
                f"The Trainer sees {self.args.world_size} of the job's {get_context().size} "
                "processes, so each would train alone. Without GPUs, set use_cpu=True."
            )
        self._job_callback = _TransformersCallback()
        self.add_callback(self._job_callback)

    def train(
        self, resume_from_checkpoint: Any = None, trial: Any = None, *more: Any, **named: Any
    ) -> Any:
        """As Hugging Face's, but the job's checkpoint, if there is one, goes before any other."""
        is_sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        is_resumable = not (is_sharded or self.args.save_only_model) and trial is None
        run = self._job_callback.run = TrainingRun("transformers") if is_resumable else None
        with tempfile.TemporaryDirectory(dir=local_directory()) as directory:
            if run and run.restored is not None:
                run.write_files(Path(directory))
                for name, data in run.restored.items():
                    Path(directory, name).write_bytes(data)
                resume_from_checkpoint = directory
            return super().train(resume_from_checkpoint, trial, *more, **named)

    def get_train_dataloader(self) -> Any:
        if not isinstance(self.train_dataset, _Rows):
            return super().get_train_dataloader()
        sampling = getattr(self.args, "train_sampling_strategy", "random")
        if sampling not in ("random", "sequential"):
            raise _unsupported(f"train_sampling_strategy={sampling!r}")
        return self._data_loader(self.train_dataset, self._train_batch_size, sampling == "random")

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        chosen = self.eval_dataset if eval_dataset is None else eval_dataset
        rows = _Rows.of(self.eval_dataset[chosen] if isinstance(chosen, str) else chosen)
        if not isinstance(rows, _Rows):
            return super().get_eval_dataloader(eval_dataset)
        return self._data_loader(rows, self.args.eval_batch_size, shuffle=False)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if isinstance(test_dataset, Shard):
            return self.get_eval_dataloader(test_dataset)
        return super().get_test_dataloader(test_dataset)

    def _data_loader(self, rows: "_Rows", batch_size: int, shuffle: bool) -> DataLoader[Any]:
        for setting in ("dataloader_drop_last", "batch_eval_metrics"):
            if getattr(self.args, setting):
                raise _unsupported(setting)
        data_parallel = self._train_batch_size * self.args.gradient_accumulation_steps
        if self.get_total_train_batch_size(self.args) != data_parallel * self.args.world_size:
            raise _unsupported("tensor, context or sequence parallelism")
        names = self._used_columns(rows.shard.schema.names)
        loader = get_context().data_loader(
            names,
            batch_size,
            shuffle,
            self.args.seed if self.args.data_seed is None else self.args.data_seed,
            validation=rows.is_validation,
            collate=partial(_collate_rows, self.data_collator, names),
            prefetch=2 if self.args.dataloader_num_workers else 0,
        )
        # A DataLoader, as Accelerate wants for skipping batches. It draws a seed, but not from the
        # generator that dropout uses.
        batches = _Batches(loader, self)
        return DataLoader(
            batches, None, collate_fn=lambda batch: batch, generator=torch.Generator()
        )

    def _used_columns(self, names: list[str]) -> list[str]:
        if not self.args.remove_unused_columns:
            return names
        self._set_signature_columns_if_needed()
        used = [name for name in names if name in self._signature_columns]
        if not set(used) - {"label", "label_ids", *self.label_names}:
            raise ValueError(
                f"The model takes no input from the columns {names}. If the data collator makes "
                "its inputs, set remove_unused_columns=False."
            )
        return used

    def num_examples(self, dataloader: Any) -> int:
        if isinstance(batches := getattr(dataloader, "dataset", None), _Batches):
            return batches.loader.total_rows
        return int(super().num_examples(dataloader))

    def evaluation_loop(self, dataloader: Any, *more: Any, **named: Any) -> Any:
        if not isinstance(batches := getattr(dataloader, "dataset", None), _Batches):
            return super().evaluation_loop(dataloader, *more, **named)
        self.gather_function = partial(recursively_apply, partial(self._gather_rows, batches))
        output = super().evaluation_loop(dataloader, *more, **named)
        return output._replace(num_samples=batches.loader.total_rows)

    def _gather_rows(self, batches: "_Batches", tensor: torch.Tensor) -> torch.Tensor:
        """Accelerate's gather needs batches of one size, which it gets by repeating rows."""
        if tensor.shape == (self.args.eval_batch_size,) != (batches.rows_in_batch,):
            # This is the batch's loss, repeated as if the batch were full.
            tensor = tensor[:1].repeat(batches.rows_in_batch)
        tensor = tensor if tensor.ndim else tensor[None]
        sizes = self.accelerator.gather(torch.tensor([len(tensor)], device=tensor.device)).tolist()
        padded = tensor.new_zeros((max(sizes), *tensor.shape[1:]))
        padded[: len(tensor)] = tensor
        parts = self.accelerator.gather(padded).chunk(len(sizes))
        return torch.cat([part[:size] for part, size in zip(parts, sizes, strict=True)])


class _Rows:
    """One of the job's inputs, with the length that the Trainer asks of a dataset."""

    def __init__(self, shard: Shard) -> None:
        job = get_context()
        if shard is not job.shard and shard is not job.validation:
            raise ValueError("A Trainer takes job.shard or job.validation, and no part of them.")
        self.shard = shard
        self.is_validation = shard is job.validation
        self._length = sum(job.validation_row_counts if self.is_validation else job.row_counts)

    @staticmethod
    def of(dataset: Any) -> Any:
        if isinstance(dataset, ShardLoader):
            raise TypeError("A Trainer makes its own batches. Give it job.shard, not a loader.")
        return _Rows(dataset) if isinstance(dataset, Shard) else dataset

    def __len__(self) -> int:
        return self._length


class _Batches(IterableDataset[Any]):
    def __init__(self, loader: ShardLoader, trainer: Trainer) -> None:
        self.loader = loader
        self.rows_in_batch = 0
        self._trainer = trainer

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        # The Trainer's set_epoch does not reach a loader whose first batches it skips.
        self.loader.set_epoch(int(self._trainer.state.epoch or 0))
        for self.rows_in_batch, batch in self.loader:  # noqa: B020
            yield batch


class _TransformersCallback(transformers.TrainerCallback):  # type: ignore[misc]
    run: TrainingRun | None = None

    def on_save(self, args: Any, state: Any, control: Any, **unused: Any) -> None:
        if self.run:
            directory = Path(args.output_dir, f"{PREFIX_CHECKPOINT_DIR}-{state.global_step}")
            # Rank 0 has written all but the others' random states, which may not be whole yet.
            own = directory.glob(f"rng_state_{args.process_index}.pth")
            shared = {
                str(path.relative_to(directory)): path
                for path in (directory.rglob("*") if args.process_index == 0 else ())
                if path.is_file() and not path.match("rng_state_*.pth")
            }
            self.run.checkpoint(shared, {path.name: path.read_bytes() for path in own})

    def on_log(self, args: Any, state: Any, control: Any, **named: Any) -> None:
        if state.is_world_process_zero:
            report_numbers(state.global_step, named["logs"])


def _collate_rows(collator: Callable[..., Any], names: list[str], *columns: Any) -> tuple[int, Any]:
    """Give a collator lists and numbers, as the datasets library would, and count the rows."""
    values = [recursively_apply(torch.Tensor.tolist, column) for column in columns]
    rows = [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
    return len(rows), collator(rows)


def _unsupported(setting: str) -> ValueError:
    return ValueError(f"A Trainer on a DataFrame does not support {setting}. Leave it out.")
