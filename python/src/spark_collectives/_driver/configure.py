"""Turns the library on in a session that is about to start."""

import os

import pyspark
from pyspark.sql import SparkSession

from spark_collectives._driver.channel import channel_of, check_remote_support, is_remote
from spark_collectives._jvm import jars


def configure(builder: SparkSession.Builder, *, cuda: int = 13) -> SparkSession.Builder:
    """Make the builder append the library to ``spark.jars`` and ``spark.plugins``, and return it.

    That happens in ``getOrCreate``, so it keeps what the builder, ``spark-submit`` and
    ``spark-defaults.conf`` have set, before this call or after it. ``cuda`` is the executors' major
    version of CUDA: 12 or 13. A Spark Connect server that already runs is only checked.
    """
    if not isinstance(builder, SparkSession.Builder):
        raise TypeError(f"configure takes SparkSession.builder, not a {type(builder).__name__}.")
    if cuda not in jars.ARTIFACTS:
        raise ValueError(f"cuda must be 12 or 13, but is {cuda!r}.")
    get_or_create = builder.getOrCreate

    def configure_and_get() -> SparkSession:
        remote = builder._options.get("spark.remote") or os.environ.get("SPARK_REMOTE")
        if remote:
            check_remote_support()
        # pyspark-client has no SparkContext, and starts no JVM.
        if hasattr(pyspark, "SparkContext") and str(remote or "local").startswith("local"):
            from spark_collectives._driver.jvm_settings import append_settings

            append_settings(builder, cuda)
        session = get_or_create()
        if is_remote(session):
            channel_of(session)
        return session

    builder.getOrCreate = configure_and_get  # type: ignore[method-assign]
    return builder
