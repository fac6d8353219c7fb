"""Sends operators to the JVM of a classic session, over Py4J."""

import base64
import sys
import threading
import weakref
from collections.abc import Callable
from importlib import import_module
from typing import Any

from pyspark import SparkContext
from pyspark.serializers import NoOpSerializer
from pyspark.sql import DataFrame, SparkSession

from spark_collectives._driver import setup_errors, sigint
from spark_collectives._driver.description import Description
from spark_collectives._driver.jvm_settings import check_plugin
from spark_collectives._driver.rank_output import OutputPrinter
from spark_collectives._driver.rank_values import read_values
from spark_collectives._driver.task_serializer import package_archive, task_of
from spark_collectives._jvm.classes import ENTRY_POINT

_lock = threading.Lock()
_contexts_with_package: "weakref.WeakSet[SparkContext]" = weakref.WeakSet()


class ClassicChannel:
    def __init__(self, session: SparkSession) -> None:
        self._session = session
        self._context = session.sparkContext
        check_plugin(self._context)
        setup_errors.install()
        sigint.replace_handler(self._context)

    def frame(self, description: Description) -> DataFrame:
        result = DataFrame(self._send(description).frame(), self._session)
        if description.function is not None:
            OutputPrinter.of(self._context)
        return result

    def values(self, description: Description) -> list[Any]:
        operator = self._send(description)
        printer = OutputPrinter.of(self._context)
        try:
            source = operator.values()
            return read_values(lambda: list(source.sizes()), lambda: _decode(source.nextAsText()))
        finally:
            printer.flush()

    def _send(self, description: Description) -> Any:
        function = description.function
        return getattr(self._session._jvm, ENTRY_POINT)(
            description.to_json(),
            [each._jdf for each in description.inputs],
            [each._jc for each in description.expressions()],
            None if function is None else self._to_java(function),
        )

    def _to_java(self, function: Callable[..., object]) -> Any:
        """Return the JVM's ``PythonFunction`` that runs a rank's function."""
        with _lock:
            if self._context not in _contexts_with_package:
                archive = package_archive()
                self._context.addPyFile(str(archive))
                # That also puts it on our own path, where a child process would miss the jars.
                sys.path[:] = [each for each in sys.path if not each.endswith(archive.name)]
                _contexts_with_package.add(self._context)
        # This gathers the interpreter, files, broadcasts and accumulators as for any RDD's task.
        wrap = import_module(SparkContext.__module__.replace("context", "rdd"))._wrap_function
        return wrap(self._context, task_of(function), NoOpSerializer(), NoOpSerializer())


def _decode(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)
