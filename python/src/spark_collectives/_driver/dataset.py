"""Collective operators on DataFrames. Call them on the driver."""

import operator
import os
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar, overload

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from spark_collectives._comm.communicator import Communicator
from spark_collectives._comm.shard import Shard
from spark_collectives._driver.channel import Channel, channel_of, is_remote
from spark_collectives._driver.description import Description, GroupOptions
from spark_collectives._driver.reduction import Reduction
from spark_collectives._protocol.errors import collective_errors
from spark_collectives._worker.pickled_value import pieces_of_value

T = TypeVar("T")


class Collectives:
    """The entry point for collective operations on DataFrames."""

    @staticmethod
    def on(df: DataFrame) -> "RankedDataset":
        """Return a DataFrame's rows as the input of a group of ranks. No job runs.

        By default there is one rank a GPU, or a task slot where there are no GPUs.
        """
        return RankedDataset(channel_of(_checked(df).sparkSession), df, GroupOptions())


class RankedDataset:
    """A DataFrame whose rows are divided among the ranks of a barrier stage. It is immutable.

    If the DataFrame has as many partitions as there are ranks, rank r gets partition r. Otherwise
    its rows are spread round-robin. A rank with no rows still takes part. Results are lazy,
    ordinary DataFrames: each action runs the stage again, unless the result is cached.
    """

    def __init__(self, channel: Channel, df: DataFrame, options: GroupOptions) -> None:
        self._channel = channel
        self._df = df
        self._options = options

    def ranks(self, ranks: int) -> "RankedDataset":
        """Return the same rows for this number of ranks. All need a task slot at once."""
        if not 1 <= operator.index(ranks) < 1 << 31:
            raise ValueError(f"ranks must be at least 1 and fit 32 bits, got {ranks}")
        return self._with(ranks=int(ranks))

    def timeout(self, timeout: timedelta | float) -> "RankedDataset":
        """Return the same rows with another wait for a late rank. A number is in seconds."""
        wait = positive_duration(timeout)
        return self._with(timeout=f"PT{wait // timedelta(seconds=1)}.{wait.microseconds:06}S")

    def balanced(self) -> "RankedDataset":
        """Return the same rows, spread so that the ranks' counts differ by at most one."""
        return self._with(balanced=True)

    def checkpoint_dir(self, path: "str | os.PathLike[str]") -> "RankedDataset":
        """Also keep a function's checkpoints in a directory of a Hadoop file system.

        A later job with the same directory and number of ranks restores the last of them. Only one
        job at a time may use it.
        """
        return self._with(checkpoint_dir=os.fspath(path))

    def all_reduce(self, *reductions: Reduction) -> DataFrame:
        """Return one row, which has each reduction over all rows. No Python worker runs."""
        return self._reduced("all_reduce", reductions)

    def with_all_reduce(self, *reductions: Reduction) -> DataFrame:
        """Return the input rows with the results of :meth:`all_reduce` as added columns."""
        return self._reduced("with_all_reduce", reductions)

    def all_gather(self) -> DataFrame:
        """Return a partition for each rank, each of which holds every row, in rank order."""
        return self._channel.frame(self._describe("all_gather"))

    @overload
    def map_ranks(
        self, function: Callable[[Communicator, Shard], object], schema: StructType | str
    ) -> DataFrame: ...

    @overload
    def map_ranks(
        self,
        function: Callable[[Communicator, Shard, Shard], object],
        schema: StructType | str,
        other: DataFrame,
    ) -> DataFrame: ...

    def map_ranks(
        self,
        function: Callable[..., object],
        schema: StructType | str,
        other: DataFrame | None = None,
    ) -> DataFrame:
        """Run ``function(comm, shard)`` on all ranks at once. Partition r holds rank r's result.

        With ``other``, such as validation rows, the function also gets its shard of that. It
        returns a pyarrow table, a pandas frame, a dict of columns, a row, a list of rows, an
        iterator of those, or None. Columns are matched to ``schema`` by name, and one that does
        not fit fails the job.
        """
        if not callable(function):
            raise TypeError(
                "map_ranks takes the function first: map_ranks(function, schema, other=None)."
            )
        if not isinstance(schema, StructType | str):
            raise TypeError(
                "schema must be a StructType or text like 'x double', "
                f"not a {type(schema).__name__}."
            )
        return self._channel.frame(
            self._describe(
                "map_ranks",
                other,
                schema=schema if isinstance(schema, str) else schema.json(),
                function=function,
                function_name=name_of(function),
            )
        )

    @overload
    def run(self, function: Callable[[Communicator, Shard], T]) -> list[T]: ...

    @overload
    def run(
        self, function: Callable[[Communicator, Shard, Shard], T], other: DataFrame
    ) -> list[T]: ...

    def run(self, function: Callable[..., T], other: DataFrame | None = None) -> list[T]:
        """Run ``function(comm, shard)`` on all ranks now, and return its values in rank order.

        It runs again only if the stage is retried, and all values are of one run. Each must pickle
        to at most 2 GiB. With ``other``, the function also gets its shard of that. Failures are
        raised as under :func:`collective_errors`.
        """
        if not callable(function):
            raise TypeError("run takes the function first: run(function, other=None).")
        return self._run(partial(pieces_of_value, function), name_of(function), other)

    def _run(self, task: Callable[..., object], name: str, other: DataFrame | None) -> list[Any]:
        """Run a task that yields its rank's pickled value in pieces."""
        description = self._describe("run", other, function=task, function_name=name)
        with collective_errors():
            return self._channel.values(description)

    def _with(self, **options: Any) -> "RankedDataset":
        return RankedDataset(self._channel, self._df, replace(self._options, **options))

    def _describe(self, name: str, other: DataFrame | None = None, **fields: Any) -> Description:
        inputs = [self._df] if other is None else [self._df, _checked(other)]
        if (
            is_remote(self._df.sparkSession)
            and inputs[-1].sparkSession is not inputs[0].sparkSession
        ):
            raise ValueError("Over Spark Connect, both DataFrames must be of one session.")
        return Description(name, self._options, inputs, **fields)

    def _reduced(self, name: str, reductions: tuple[Reduction, ...]) -> DataFrame:
        for reduction in reductions:
            if not isinstance(reduction, Reduction):
                raise TypeError(
                    f"Expected a reduction like Reduction.sum('x'), but got {reduction!r}."
                )
        return self._channel.frame(self._describe(name, reductions=reductions))


def positive_duration(timeout: timedelta | float) -> timedelta:
    wait = timeout if isinstance(timeout, timedelta) else timedelta(seconds=timeout)
    if wait <= timedelta(0):
        raise ValueError(f"timeout must be positive, got {timeout}")
    return wait


def name_of(function: object) -> str:
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__qualname__", type(function).__qualname__)


def _checked(df: DataFrame) -> DataFrame:
    # Before PySpark 4, the DataFrame of Spark Connect is a class apart.
    if not isinstance(df, DataFrame) and not is_remote(getattr(df, "sparkSession", None)):
        raise TypeError(f"Expected a PySpark DataFrame, but got a {type(df).__name__}.")
    return df
