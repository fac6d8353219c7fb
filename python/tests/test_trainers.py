"""Hugging Face's and Lightning's trainers on a DataFrame, with two processes."""

import os
import signal
import subprocess
import sys
import tempfile
from itertools import count
from unittest.mock import patch

import pytest
import torch
import torch.distributed as dist
from pyspark import cloudpickle

from manual import CHECKOUT, CONTEXT, samples_of
from spark_collectives._torch import training_run
from spark_collectives.torch import TorchDistributor, get_context
from support import BACKEND

cloudpickle.register_pickle_by_value(sys.modules[__name__])

# Each process spends ten seconds of a core on its imports.
pytestmark = pytest.mark.timeout(900)


# One rank's last batch is one row over the batch size, in training and in validation.
ROWS, HELD_OUT, BATCH, STEPS, EPOCHS = 33, 17, 4, 4, 3


class Interrupted(Exception):
    pass


class Net(torch.nn.Module):
    """Notes the rows that it trains on, and calls ``stop`` in place of step ``stop_at``."""

    def __init__(self, stop_at=None, stop=None):
        super().__init__()
        torch.manual_seed(1)
        self.layers = torch.nn.Sequential(torch.nn.Dropout(0.3), torch.nn.Linear(2, 1))
        torch.manual_seed(get_context().rank)
        self.seen, self.stop_at, self.stop = [], stop_at, stop

    def forward(self, id, features, labels):
        if self.training:
            if len(self.seen) == self.stop_at:
                self.stop()
            self.seen.append(id.tolist())
        scores = self.layers(features)[:, 0]
        return {"loss": (scores - labels).square().mean(), "scores": scores, "ids": id}


def with_huggingface(net, save_every):
    import transformers

    from spark_collectives.huggingface import Trainer

    job, found = get_context(), {}

    def note(result):
        found["ids"] = result.predictions[1].tolist()
        return {}

    # No directory outlives a run, or is shared by ranks.
    with tempfile.TemporaryDirectory() as directory:
        settings = transformers.TrainingArguments(
            directory,
            num_train_epochs=EPOCHS,
            per_device_train_batch_size=BATCH,
            per_device_eval_batch_size=BATCH,
            learning_rate=0.05,
            save_strategy="steps" if save_every else "epoch",
            save_steps=save_every or 1,
            logging_steps=2,
            use_cpu=BACKEND == "cpu",
            disable_tqdm=True,
        )
        trainer = Trainer(
            net,
            settings,
            train_dataset=job.shard,
            eval_dataset=job.validation,
            compute_metrics=note,
        )
        trainer.train()
        loss = trainer.evaluate()["eval_loss"]
        assert sorted(found["ids"]) == list(range(HELD_OUT))
        assert len(trainer.predict(job.shard).label_ids) == ROWS
        settings.dataloader_drop_last = True
        with pytest.raises(ValueError, match="does not support dataloader_drop_last"):
            trainer.get_train_dataloader()
        return loss


def with_lightning(net, save_every):
    import lightning
    from lightning.pytorch.callbacks import ModelCheckpoint

    from spark_collectives.lightning import Trainer

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = net

        def training_step(self, batch):
            loss = net(*batch)["loss"]
            self.log("loss", loss)
            return loss

        def validation_step(self, batch):
            share = net(*batch)["loss"] * len(batch[0]) / HELD_OUT
            self.log("held_out", share, sync_dist=True, reduce_fx="sum")

        def configure_optimizers(self):
            optimizer = torch.optim.Adam(self.parameters(), 0.05)
            return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]

    job, columns = get_context(), ["id", "features", "label"]
    training = job.data_loader(columns, BATCH, shuffle=True)
    validation = job.data_loader(columns, BATCH, validation=True)
    with tempfile.TemporaryDirectory() as directory:
        trainer = Trainer(
            max_epochs=EPOCHS,
            max_steps=EPOCHS * STEPS,
            callbacks=[ModelCheckpoint(directory, every_n_train_steps=save_every)],
            logger=False,
            log_every_n_steps=2,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        module = Module()
        trainer.fit(module, training, validation)
        return trainer.validate(module, validation, verbose=False)[0]["held_out"]


def restarts(fit, is_killed):
    """Return a run that was left alone, and runs that went on from a checkpoint, by its step."""
    job = get_context()

    def outcome(net, save_every):
        loss = fit(net, save_every)
        seen = [None] * job.size
        dist.all_gather_object(seen, net.seen)
        weights = [each.tolist() for each in net.layers[1].parameters()]
        return {"steps": list(zip(*seen, strict=True)), "weights": weights, "loss": loss}

    def kill():
        if job.attempt == 0 and job.rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    def interrupt():
        raise Interrupted

    def resumed(save_every, stop_at):
        """A restart within the process, which spares it ten seconds of imports."""
        number = next(training_run._runs)
        training_run._runs = count(number + 1)
        with pytest.raises(Interrupted):
            fit(Net(stop_at, interrupt), save_every)
        # An earlier training of the function, and one that is too large, leave the checkpoint.
        if save_every == 4:
            training_run._runs = count(number)
            fit(Net(), 5)
            training_run._runs = count(number + 2)
            warning = pytest.warns(UserWarning, match="keeps none of over 16 GiB")
            with patch.object(training_run, "_MAX_FILE_BYTES", 9), warning:
                fit(Net(), 5)
        training_run._runs = count(number + 1)
        return outcome(Net(), save_every)

    runs = {6: outcome(Net(7, kill), 3) if is_killed else resumed(3, stop_at=7)}
    return runs | {0: outcome(Net(), 100), 4: resumed(None, stop_at=6), 8: resumed(4, stop_at=9)}


PAGE_CONTEXT = """
import lightning, transformers

tokenizer = transformers.AutoTokenizer.from_pretrained(model_directory)

def build_text_model():
    model = transformers.AutoModelForSequenceClassification
    return model.from_pretrained(model_directory, num_labels=3)

class build_lightning_module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = build_model()

    def training_step(self, batch):
        return loss_of(self.model(batch[0].float()), batch[1])

    validation_step = training_step

    def configure_optimizers(self):
        import torch
        return torch.optim.SGD(self.parameters(), 0.1)
"""


def run_manual(sources, context, directory):
    os.chdir(directory)
    names = {
        "__name__": "__main__",
        "model_directory": "tiny",
    }
    exec(context, names)
    for source in sources:
        exec(compile(source, "docs/torch-data.md", "exec"), names)
        with patch.object(dist, "init_process_group"):  # The job has its group by now.
            yield sorted(names.pop("train")() or ())


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((with_huggingface, with_lightning), id="huggingface is killed"),
        pytest.param(
            (with_lightning, with_huggingface), id="lightning is killed", marks=pytest.mark.soak
        ),
    ],
)
def results(spark, request, tmp_path_factory):
    """Of one job, since each would spend most of its time on imports."""
    killed, other = request.param
    sources = [sample.source for sample in samples_of(CHECKOUT / "docs" / "torch-data.md")]
    directory = tmp_path_factory.mktemp("manual")
    tiny_distilbert(directory / "tiny")
    manual = sources, CONTEXT + PAGE_CONTEXT, directory

    def train():
        found = {fit.__name__: restarts(fit, fit is killed) for fit in (killed, other)}
        found["manual"] = list(run_manual(*manual))
        get_context().checkpoint("the user's own")
        with pytest.raises(ValueError, match="not written by this Trainer"):
            killed(Net(), 1)
        return found | {"attempt": get_context().attempt}

    rows = spark.range(ROWS).selectExpr(
        "id", "array(float(id / 9), 1f) features", "id % 3 label", "'good' text"
    )
    distributor = TorchDistributor(2, local_mode=False, use_gpu=BACKEND == "nccl")
    return distributor.with_data(rows, rows.where(f"id < {HELD_OUT}")).run(train)


@pytest.mark.parametrize("fit", ["with_huggingface", "with_lightning"])
def test_each_row_comes_once_an_epoch_and_a_restart_changes_nothing(results, fit):
    assert results["attempt"] == 1
    runs = results[fit]
    alone = runs[0]
    assert len(alone["steps"]) == EPOCHS * STEPS
    epochs = [
        [n for step in alone["steps"][at : at + STEPS] for batch in step for n in batch]
        for at in range(0, EPOCHS * STEPS, STEPS)
    ]
    assert [sorted(epoch) for epoch in epochs] == [list(range(ROWS))] * EPOCHS
    assert len(set(map(tuple, epochs))) == EPOCHS
    ((slope, constant),), (bias,) = alone["weights"]
    errors = [(slope * n / 9 + constant + bias - n % 3) ** 2 for n in range(HELD_OUT)]
    assert alone["loss"] == pytest.approx(sum(errors) / HELD_OUT, rel=1e-4)
    for saved_step, run in runs.items():
        assert run == alone | {"steps": alone["steps"][saved_step:]}, saved_step


def test_the_manuals_functions_run(results):
    plain, text, scores, weights = results["manual"]

    assert (plain, text, weights) == (["bias", "weight"], [], ["model.bias", "model.weight"])
    assert "eval_loss" in scores


def tiny_distilbert(directory):
    """Save a model of the real one's architecture, with random weights."""
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad"]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.DistilBertTokenizer(vocab=vocabulary).save_pretrained(directory)
    config = transformers.DistilBertConfig(
        vocab_size=len(words), dim=16, hidden_dim=16, n_layers=1, n_heads=2, initializer_range=0.2
    )
    torch.manual_seed(0)
    transformers.DistilBertModel(config).save_pretrained(directory)
    return str(directory)


def test_a_stock_collator_pads_token_ids(tmp_path):
    from transformers import AutoTokenizer, DataCollatorWithPadding

    from spark_collectives.huggingface import _collate_rows

    collator = DataCollatorWithPadding(AutoTokenizer.from_pretrained(tiny_distilbert(tmp_path)))
    columns = [torch.tensor([5, 6]).int(), torch.tensor([6]).int()], torch.tensor([1, 0]).int()

    rows, batch = _collate_rows(collator, ["input_ids", "label"], *columns)

    assert (rows, batch["input_ids"].tolist()) == (2, [[5, 6], [6, 0]])
    assert (batch["labels"].tolist(), batch["labels"].dtype) == ([1, 0], torch.int64)


def test_the_finetuning_example(spark, tmp_path, run_example):
    from transformers import pipeline

    texts = spark.range(200).selectExpr(
        "concat(id, if(id % 2 = 0, ' good', ' bad')) review", "if(id % 2 = 0, 5, 1) stars"
    )
    texts.write.parquet(str(tmp_path / "texts"))

    result = run_example(
        *("finetune.py", "--ranks=2"),
        *("--input", tmp_path / "texts", "--text=review", "--label=stars", "--learning-rate=0.01"),
        *("--model", tiny_distilbert(tmp_path / "tiny"), "--output", tmp_path / "trained"),
    )

    assert result == {"ranks": 2, "accuracy": 1.0}
    classify = pipeline("text-classification", str(tmp_path / "trained"), device="cpu")
    assert [each["label"] for each in classify(["so good", "so bad"])] == ["5", "1"]


@pytest.mark.soak
def test_the_pretrained_model_learns_what_holds_for_unseen_words(run_example):
    assert run_example("finetune.py", "--ranks=2", "--epochs=1")["accuracy"] > 0.9


@pytest.mark.soak
def test_the_benchmark_runs_and_its_contenders_agree():
    script = CHECKOUT / "python" / "benchmarks" / "torch_training.py"
    tiny = ["--size=tiny", "--steps=1", "--rows=40", "--batch-size=8", "--turns=1"]
    environment = {"MASTER": "local[2]", "SPARK_LOCAL_IP": "127.0.0.1", **os.environ}

    table = subprocess.check_output([sys.executable, script, *tiny], env=environment, text=True)

    for peer in ("torchrun", "PySpark's class", "PySpark's DataLoader", "a DataLoader of tensors"):
        assert f"| {peer} |" in table
