"""The way to a session's JVM."""

from typing import Any, Protocol

import pyspark
from pyspark.sql import DataFrame

from spark_collectives._driver.description import Description


class Channel(Protocol):
    def frame(self, description: Description) -> DataFrame:
        """Return the result of a lazy operator."""

    def values(self, description: Description) -> list[Any]:
        """Run a function now, and return its values."""


def is_remote(value: object) -> bool:
    """Return whether a session or a DataFrame is of Spark Connect."""
    return any(kind.__module__.startswith("pyspark.sql.connect") for kind in type(value).mro())


def channel_of(session: Any) -> Channel:
    """Return a session's channel, or say what its JVM lacks."""
    # Each needs packages that the other's PySpark may be without: Py4J, or gRPC.
    if not is_remote(session):
        from spark_collectives._driver.classic import ClassicChannel

        return ClassicChannel(session)
    check_remote_support()
    from spark_collectives._driver.connect import ConnectChannel

    return ConnectChannel(session)


def check_remote_support() -> None:
    if pyspark.__version__.startswith("3."):
        raise NotImplementedError(
            f"Spark Connect needs PySpark 4.0 or later, and this is {pyspark.__version__}. Upgrade "
            "it, or start a classic session, with a master in place of a remote."
        )
