"""The columns of ``all_reduce``'s result."""

from dataclasses import dataclass, replace

from pyspark.sql import Column


@dataclass(frozen=True)
class Reduction:
    """One column of the result of ``all_reduce``: a description, which holds no data.

    Results equal Spark SQL's aggregates up to rounding, element by element for arrays and vectors.
    Nulls are skipped, and no rows gives null.
    """

    _kind: str
    _column: str | Column | None
    _name: str | None = None

    def __post_init__(self) -> None:
        if self._kind != "count" and not isinstance(self._column, str | Column):
            raise TypeError(
                f"{self._kind} takes a Column or its name, not a {type(self._column).__name__}."
            )

    @staticmethod
    def sum(column: str | Column) -> "Reduction":
        """Return the sum of a column over all rows."""
        return Reduction("sum", column)

    @staticmethod
    def product(column: str | Column) -> "Reduction":
        """Return the product of a column over all rows, as a double."""
        return Reduction("product", column)

    @staticmethod
    def min(column: str | Column) -> "Reduction":
        """Return the least value of a column, in the column's own type."""
        return Reduction("min", column)

    @staticmethod
    def max(column: str | Column) -> "Reduction":
        """Return the greatest value of a column, in the column's own type."""
        return Reduction("max", column)

    @staticmethod
    def mean(column: str | Column) -> "Reduction":
        """Return the mean of a column, in which each row weighs the same, whatever its rank."""
        return Reduction("mean", column)

    @staticmethod
    def variance(column: str | Column) -> "Reduction":
        """Return the variance of a column as a sample: null for fewer than two values."""
        return Reduction("variance", column)

    @staticmethod
    def stddev(column: str | Column) -> "Reduction":
        """Return the square root of :meth:`variance`."""
        return Reduction("stddev", column)

    @staticmethod
    def covariance(column: str | Column) -> "Reduction":
        """Return the covariances of the elements of an array or vector column, as a sample."""
        return Reduction("covariance", column)

    @staticmethod
    def count() -> "Reduction":
        """Return the number of rows, under the name ``count(1)``, as in Spark SQL."""
        return Reduction("count", None)

    def alias(self, name: str) -> "Reduction":
        """Return this reduction under another name. The default is like ``sum(x)``."""
        if not isinstance(name, str):
            raise TypeError(f"name must be a str, not a {type(name).__name__}.")
        return replace(self, _name=name)
