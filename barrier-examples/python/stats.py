"""Statistics of images: by the DataFrame operators, and by NumPy and an allreduce on each rank."""

import json

import numpy as np

import common
from spark_collectives import Communicator, Shard
from spark_collectives import Reduction as R


def main() -> None:
    arguments = common.options(__doc__).parse_args()
    ranks = common.on_ranks(common.load(arguments), arguments)

    reductions = [getattr(R, name)("pixels").alias(name) for name in ("mean", "min", "max")]
    summary = ranks.all_reduce(R.count().alias("rows"), *reductions).collect()[0].asDict()
    if summary["rows"] == 0:
        raise SystemExit("error: the input has no rows.")

    def correlate(comm: Communicator, shard: Shard) -> dict[str, list[object]] | None:
        scatter = np.zeros((shard.width("pixels"),) * 2)
        for batch in shard.batches():
            centered = batch.to_numpy("pixels") - summary["mean"]
            scatter += centered.T @ centered
        comm.all_reduce(scatter, "sum")
        rows = comm.all_gather_object(shard.row_count)
        if comm.rank != 0:
            return None
        spread = np.sqrt(np.diag(scatter))
        spread[spread == 0] = np.inf
        strongest = np.abs(np.triu(scatter / np.outer(spread, spread), 1)).max()
        return {
            "backend": [comm.backend],
            "rowsPerRank": [rows],
            "strongestCorrelation": [strongest],
        }

    schema = "backend string, rowsPerRank array<long>, strongestCorrelation double"
    summary |= ranks.map_ranks(correlate, schema).collect()[0].asDict()
    summary["ranks"] = len(summary["rowsPerRank"])

    if arguments.json:
        print(json.dumps(summary))
    else:
        print(
            f"{summary['rows']:,} images on {summary['ranks']} ranks ({summary['backend']}): "
            f"{summary['rowsPerRank']}\n"
            f"pixels from {min(summary['min']):g} to {max(summary['max']):g}, "
            f"{np.mean(summary['mean']):.4f} on average\n"
            f"strongest correlation of two pixels: {summary['strongestCorrelation']:.4f}"
        )


if __name__ == "__main__":
    main()
