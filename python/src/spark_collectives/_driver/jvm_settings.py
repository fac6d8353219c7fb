"""Adds the library to the JVM that PySpark starts, for a classic session or a local server."""

import os
import warnings
from typing import Any

from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from spark_collectives._driver import setup_errors
from spark_collectives._jvm import jars
from spark_collectives._jvm.classes import PLUGIN

_PLUGINS = "spark.plugins"
#: Spark starts these first. They stay when PySpark overwrites the others for a Connect server.
_DEFAULT_PLUGINS = "spark.plugins.defaultList"
#: With these, or SPARK_REMOTE, spark-submit would start a client, and not a driver.
_OF_THE_CLIENT = ("spark.remote", "spark.api.mode")

_added_jars: set[str] = set()


def check_plugin(context: SparkContext) -> None:
    settings = context.getConf()
    if not any(PLUGIN in _entries(settings, key) for key in (_PLUGINS, _DEFAULT_PLUGINS)):
        raise RuntimeError(
            f"This Spark session was started without spark.plugins={PLUGIN}. Stop it, and start "
            "it with spark_collectives.configure(SparkSession.builder).getOrCreate()."
        )


def append_settings(builder: SparkSession.Builder, cuda: int) -> None:
    setup_errors.install()
    if SparkContext._active_spark_context is not None:
        check_plugin(SparkContext._active_spark_context)
        return
    options = [
        (key, value)
        for key, value in builder._options.items()
        if value is not None and key not in _OF_THE_CLIENT
    ]
    # Only the JVM knows the settings from all their sources. PySpark would start it just so.
    remote = os.environ.pop("SPARK_REMOTE", None)
    try:
        SparkContext._ensure_initialized(conf=SparkConf().setAll(options))
    finally:
        if remote is not None:
            os.environ["SPARK_REMOTE"] = remote
    settings = SparkConf().setAll(options)
    _append(builder, settings, _PLUGINS, PLUGIN)
    # All go here too, or ours would start before the user's.
    _append(builder, settings, _DEFAULT_PLUGINS, *_entries(settings, _PLUGINS), PLUGIN)
    # PySpark starts its Connect server with these, and then fails to set them again as a client.
    warnings.filterwarnings("ignore", r"Failed to set spark\.(plugins|jars)\S* to \S*collectives")
    jar = _load_jar(SparkContext._jvm, cuda)
    if jar is not None:
        _append(builder, settings, "spark.jars", jar)


def _load_jar(jvm: Any, cuda: int) -> str | None:
    """Put the package's jar on the driver's class path and return it, unless the user has one."""
    loader = jvm.Thread.currentThread().getContextClassLoader()
    if not _added_jars and loader.getResource(PLUGIN.replace(".", "/") + ".class") is not None:
        return None
    scala = jvm.scala.util.Properties.versionNumberString().rsplit(".", 1)[0]
    uri = jars.bundle(scala, cuda).as_uri()
    loader.addURL(jvm.java.net.URI(uri).toURL())
    _added_jars.add(uri)
    return uri


def _append(builder: SparkSession.Builder, settings: SparkConf, key: str, *added: str) -> None:
    builder.config(key, ",".join(dict.fromkeys([*_entries(settings, key), *added])))


def _entries(settings: SparkConf, key: str) -> list[str]:
    return [entry.strip() for entry in (settings.get(key, "") or "").split(",") if entry.strip()]
