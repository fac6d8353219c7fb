"""Fine-tunes a pretrained model to classify a text column, and scores it on held-out rows."""

import argparse
import json
import tempfile
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

import common
from spark_collectives.torch import TorchDistributor, get_context

INPUT = "Parquet with a column of text and one of labels (default: 256 made-up reviews)"

# Model-written and model-labelled. The held-out reviews have adjectives that training never sees,
# so only a pretrained model can get them right.
THINGS = ["film", "meal", "hotel", "concert", "book", "service", "lecture", "journey"]
TRAINING = {
    "good": "great wonderful superb lovely brilliant pleasant perfect amazing fine enjoyable "
    "splendid beautiful",
    "bad": "bad awful dreadful boring poor nasty miserable useless dull unpleasant ugly painful",
}
HELD_OUT = {
    "good": "excellent fantastic delightful marvelous",
    "bad": "terrible horrible disappointing pathetic",
}


def reviews(spark: SparkSession, adjectives: dict[str, str]) -> DataFrame:
    rows = [
        (f"The {thing} was {adjective}.", label)
        for label, words in adjectives.items()
        for adjective in words.split()
        for thing in THINGS
    ]
    return spark.createDataFrame(rows, "text string, label string")


def load(spark: SparkSession, arguments: argparse.Namespace) -> tuple[DataFrame, DataFrame]:
    """Return the rows to train on, and those that are held out."""
    if not arguments.input:
        return reviews(spark, TRAINING), reviews(spark, HELD_OUT)
    table = spark.read.parquet(arguments.input)
    text, label = (table[name].cast("string") for name in (arguments.text, arguments.label))
    rows = table.select(text.alias("text"), label.alias("label")).dropna()
    held_out = F.expr("pmod(hash(text), 5) = 0")
    return rows.where(~held_out), rows.where(held_out)


def train(arguments: argparse.Namespace, labels: list[str]) -> dict[str, Any]:
    import transformers

    from spark_collectives.huggingface import Trainer

    job = get_context()
    transformers.set_seed(0)
    numbers = {label: number for number, label in enumerate(labels)}
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        arguments.model, id2label=dict(enumerate(labels)), label2id=numbers
    )

    def collate(rows: list[dict[str, str]]) -> dict[str, Any]:
        texts = [row["text"] for row in rows]
        batch = tokenizer(texts, padding=True, truncation=True)
        batch["labels"] = [numbers[row["label"]] for row in rows]
        return dict(batch.convert_to_tensors("pt"))

    def score(result: transformers.EvalPrediction) -> dict[str, float]:
        return {"accuracy": (result.predictions.argmax(1) == result.label_ids).mean()}

    with tempfile.TemporaryDirectory() as directory:
        settings = transformers.TrainingArguments(
            directory,
            num_train_epochs=arguments.epochs,
            per_device_train_batch_size=arguments.batch_size,
            learning_rate=arguments.learning_rate,
            save_total_limit=1,
            logging_steps=10,
            remove_unused_columns=False,
            use_cpu=job.device.type == "cpu",
            ddp_find_unused_parameters=False,
            disable_tqdm=True,
        )
        trainer = Trainer(
            model, settings, collate, job.shard, job.validation, compute_metrics=score
        )
        trainer.train()
        result = {"ranks": job.size, "accuracy": trainer.evaluate()["eval_accuracy"]}
    return result | ({"trained": (model.cpu(), tokenizer)} if arguments.output else {})


def main() -> None:
    parser = common.options(__doc__, INPUT)
    parser.add_argument("--output", metavar="DIR", help="save the model here, on the driver")
    for name, default in {
        "model": "distilbert/distilbert-base-uncased",
        "text": "text",
        "label": "label",
        "epochs": 2,
        "batch-size": 8,
        "learning-rate": 5e-5,
    }.items():
        parser.add_argument(
            f"--{name}", type=type(default), default=default, help="default: %(default)s"
        )
    arguments = parser.parse_args()
    spark = common.start(arguments)
    training, held_out = load(spark, arguments)
    found = training.union(held_out).select("label").distinct().take(1001)
    if not 2 <= len(found) <= 1000:
        parser.error(f"the column '{arguments.label}' must have from 2 to 1,000 different labels")

    result = (
        TorchDistributor(arguments.ranks, local_mode=False, use_gpu=common.has_gpus(spark))
        .with_data(training, validation=held_out)
        .run(train, arguments, sorted(row.label for row in found))
    )

    for part in result.pop("trained", ()):
        part.save_pretrained(arguments.output)
    text = "{accuracy:.1%} of held-out texts right, on {ranks} ranks"
    print(json.dumps(result) if arguments.json else text.format(**result))


if __name__ == "__main__":
    main()
