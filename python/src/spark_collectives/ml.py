"""MLlib's estimators, fitted on a group of ranks.

Each takes the Params of PySpark's class of its name, and returns PySpark's own model. All work is
done in the executors' JVMs: no Python worker runs.
"""

from typing import Any, TypeVar

from pyspark.ml import classification, clustering, feature, regression
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.wrapper import JavaEstimator
from pyspark.sql import DataFrame, SparkSession, utils

from spark_collectives._driver.channel import channel_of, is_remote
from spark_collectives._protocol.errors import collective_errors

__all__ = ["PCA", "KMeans", "LinearRegression", "LogisticRegression"]

_Model = TypeVar("_Model", bound="Any")
_Self = TypeVar("_Self", bound="_RankedEstimator[Any]")

_NO_CONNECT = (
    "The estimators of spark_collectives.ml do not work over Spark Connect. Start a classic "
    "session, with a master and not a remote, or import this estimator from pyspark.ml."
)


class _RankedEstimator(JavaEstimator[_Model]):
    """Puts the library's Java estimator behind one of PySpark's."""

    ranks: "Param[int]" = Param(
        Params._dummy(),
        "ranks",
        "number of ranks (>= 1); by default one a GPU, or a task slot where there are no GPUs",
        typeConverter=TypeConverters.toInt,
    )

    # PySpark's finalizer reads this, even if the constructor has raised.
    _java_obj: Any = None

    def __init__(self, *, ranks: int | None = None, **params: Any) -> None:
        if utils.is_remote():
            raise NotImplementedError(_NO_CONNECT)
        # Without the plugin, this says what to do before Py4J misses the Java class.
        channel_of(SparkSession.active())
        super().__init__(**params)
        self.setParams(ranks=ranks)

    @staticmethod
    def _new_java_obj(java_class: str, *args: Any) -> Any:
        # PySpark's constructor asks for MLlib's class. Ours has the name of the class here.
        name = java_class.rpartition(".")[2]
        return JavaEstimator._new_java_obj(f"{__name__}.{name}", *args)

    def setParams(self: _Self, *, ranks: int | None = None, **params: Any) -> _Self:
        """Set ``ranks``, and any Params of PySpark's class."""
        super().setParams(**params)  # type: ignore[misc]
        return self if ranks is None else self.setRanks(ranks)

    def setRanks(self: _Self, value: int) -> _Self:
        """Set the number of ranks. All need a task slot at once."""
        return self._set(ranks=value)

    def getRanks(self) -> int:
        """Return the number of ranks, if it has been set."""
        return self.getOrDefault(self.ranks)

    set_ranks = setRanks
    get_ranks = getRanks

    def _fit(self, dataset: DataFrame) -> _Model:
        if is_remote(dataset):
            raise NotImplementedError(_NO_CONNECT)
        with collective_errors():
            return super()._fit(dataset)


class KMeans(_RankedEstimator[clustering.KMeansModel], clustering.KMeans):
    """:class:`pyspark.ml.clustering.KMeans` on a group of ranks."""


class PCA(_RankedEstimator[feature.PCAModel], feature.PCA):
    """:class:`pyspark.ml.feature.PCA` on a group of ranks."""


class LogisticRegression(
    _RankedEstimator[classification.LogisticRegressionModel], classification.LogisticRegression
):
    """:class:`pyspark.ml.classification.LogisticRegression` on a group of ranks."""


class LinearRegression(
    _RankedEstimator[regression.LinearRegressionModel], regression.LinearRegression
):
    """:class:`pyspark.ml.regression.LinearRegression` on a group of ranks."""
