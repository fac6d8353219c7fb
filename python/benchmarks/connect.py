"""Times warm, empty jobs over Spark Connect, beside an ordinary job of two stages."""

import argparse
import statistics
import time
from collections.abc import Callable, Sized

from pyspark.sql import SparkSession

from spark_collectives import Collectives, Reduction, configure


def measure(spark: SparkSession, ranks: int, warm: int, turns: int) -> None:
    rows = spark.range(0, ranks, 1, ranks)
    group = Collectives.on(rows).ranks(ranks)
    # Each is planned anew in each turn, and gives a number of rows or values.
    jobs: dict[str, tuple[Callable[[], Sized], int]] = {
        "two stages": (lambda: rows.repartition(ranks).collect(), ranks),
        "all_reduce": (lambda: group.all_reduce(Reduction.count()).collect(), 1),
        "map_ranks": (lambda: group.map_ranks(lambda *_: None, "x int").collect(), 0),
        "run": (lambda: group.run(lambda *_: None), ranks),
    }
    millis: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(warm + turns):
        for name, (job, expected) in jobs.items():
            began = time.perf_counter()
            if (found := len(job())) != expected:
                raise SystemExit(f"{name}: {found} results, not {expected}")
            millis[name].append(1e3 * (time.perf_counter() - began))
    peer = statistics.median(millis["two stages"][warm:])
    print(f"Backend: {group.run(lambda comm, _: comm.backend)[0]}")
    print("| job | ms | more than two stages, ms | ratio |\n|---|---|---|---|")
    for name, all_times in millis.items():
        times = all_times[warm:]
        median = statistics.median(times)
        spread = f"{median:.0f} ({min(times):.0f} to {max(times):.0f})"
        print(f"| {name} | {spread} | {median - peer:.0f} | {peer / median:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--remote", default="sc://localhost", help="default: %(default)s")
    for flag, default in {"--ranks": 2, "--warm": 20, "--turns": 20}.items():
        parser.add_argument(flag, type=int, default=default, help="default: %(default)s")
    arguments = vars(parser.parse_args())
    remote = arguments.pop("remote")
    if min(arguments.values()) <= 0:
        parser.error("all numbers must be positive")
    spark = configure(SparkSession.builder.remote(remote)).getOrCreate()
    measure(spark, **arguments)
    spark.stop()


if __name__ == "__main__":
    main()
