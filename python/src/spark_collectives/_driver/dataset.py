"""Collective operators on DataFrames. Call them on the driver."""

import operator
import os
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar, overload

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from spark_collectives._comm.communicator import Communicator
from spark_collectives._comm.shard import Shard
from spark_collectives._driver import setup_errors, sigint, task_serializer
from spark_collectives._driver.configure import NO_CONNECT, check_plugin
from spark_collectives._driver.rank_output import OutputPrinter
from spark_collectives._driver.rank_values import read_values
from spark_collectives._driver.reduction import Reduction
from spark_collectives._jvm.classes import ENTRY_POINT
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
        dataset = _to_java(df)
        session = df.sparkSession
        check_plugin(session.sparkContext)
        setup_errors.install()
        sigint.replace_handler(session.sparkContext)
        return RankedDataset(session, getattr(session._jvm, ENTRY_POINT).on(dataset))


class RankedDataset:
    """A DataFrame whose rows are divided among the ranks of a barrier stage. It is immutable.

    If the DataFrame has as many partitions as there are ranks, rank r gets partition r. Otherwise
    its rows are spread round-robin. A rank with no rows still takes part. Results are lazy,
    ordinary DataFrames: each action runs the stage again, unless the result is cached.
    """

    def __init__(self, session: SparkSession, operators: Any) -> None:
        self._session = session
        self._jvm: Any = session._jvm
        self._operators = operators

    def ranks(self, ranks: int) -> "RankedDataset":
        """Return the same rows for this number of ranks. All need a task slot at once."""
        if not 1 <= operator.index(ranks) < 1 << 31:
            raise ValueError(f"ranks must be at least 1 and fit 32 bits, got {ranks}")
        return RankedDataset(self._session, self._operators.withRanks(int(ranks)))

    def timeout(self, timeout: timedelta | float) -> "RankedDataset":
        """Return the same rows with another wait for a late rank. A number is in seconds."""
        wait = timeout if isinstance(timeout, timedelta) else timedelta(seconds=timeout)
        if wait <= timedelta(0):
            raise ValueError(f"timeout must be positive, got {timeout}")
        seconds, microseconds = wait // timedelta(seconds=1), wait.microseconds
        duration = self._jvm.java.time.Duration.ofSeconds(seconds, microseconds * 1000)
        return RankedDataset(self._session, self._operators.withTimeout(duration))

    def balanced(self) -> "RankedDataset":
        """Return the same rows, spread so that the ranks' counts differ by at most one."""
        return RankedDataset(self._session, self._operators.balanced())

    def checkpoint_dir(self, path: "str | os.PathLike[str]") -> "RankedDataset":
        """Also keep a function's checkpoints in a directory of a Hadoop file system.

        A later job with the same directory and number of ranks restores the last of them. Only one
        job at a time may use it.
        """
        return RankedDataset(self._session, self._operators.withCheckpointDir(os.fspath(path)))

    def all_reduce(self, *reductions: Reduction) -> DataFrame:
        """Return one row, which has each reduction over all rows. No Python worker runs."""
        return self._frame(self._operators.allReduce(self._reductions(reductions)))

    def with_all_reduce(self, *reductions: Reduction) -> DataFrame:
        """Return the input rows with the results of :meth:`all_reduce` as added columns."""
        return self._frame(self._operators.withAllReduce(self._reductions(reductions)))

    def all_gather(self) -> DataFrame:
        """Return a partition for each rank, each of which holds every row, in rank order."""
        return self._frame(self._operators.allGather())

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
        others = [] if other is None else [_to_java(other)]
        output = self._schema(schema)
        task = task_serializer.to_java(self._session.sparkContext, function)
        time_zone = self._session.conf.get("spark.sql.session.timeZone")
        OutputPrinter.of(self._session.sparkContext)
        return self._frame(self._named(function).mapRanks(others, output, task, time_zone))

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
        others = [] if other is None else [_to_java(other)]
        task = task_serializer.to_java(
            self._session.sparkContext, partial(pieces_of_value, function)
        )
        time_zone = self._session.conf.get("spark.sql.session.timeZone")
        printer = OutputPrinter.of(self._session.sparkContext)
        try:
            with collective_errors():
                return read_values(self._named(function).run(others, task, time_zone))
        finally:
            printer.flush()

    def _named(self, function: object) -> Any:
        while isinstance(function, partial):
            function = function.func
        name = getattr(function, "__qualname__", type(function).__qualname__)
        return self._operators.withFunctionName(name)

    def _schema(self, schema: StructType | str) -> Any:
        types = self._jvm.org.apache.spark.sql.types
        if isinstance(schema, StructType):
            return types.DataType.fromJson(schema.json())
        if isinstance(schema, str):
            return types.StructType.fromDDL(schema)
        raise TypeError(
            f"schema must be a StructType or text like 'x double', not a {type(schema).__name__}."
        )

    def _reductions(self, reductions: tuple[Reduction, ...]) -> list[Any]:
        for reduction in reductions:
            if not isinstance(reduction, Reduction):
                raise TypeError(
                    f"Expected a reduction like Reduction.sum('x'), but got {reduction!r}."
                )
        return [reduction._to_java(self._jvm) for reduction in reductions]

    def _frame(self, dataset: Any) -> DataFrame:
        return DataFrame(dataset, self._session)


def _to_java(df: DataFrame) -> Any:
    if type(df).__module__.startswith("pyspark.sql.connect"):
        raise NotImplementedError(NO_CONNECT)
    if not isinstance(df, DataFrame):
        raise TypeError(f"Expected a PySpark DataFrame, but got a {type(df).__name__}.")
    return df._jdf
