"""Sends operators to the JVM of a classic session, over Py4J."""

from typing import Any

from pyspark.sql import DataFrame, SparkSession

from spark_collectives._driver import setup_errors, sigint, task_serializer
from spark_collectives._driver.configure import check_plugin
from spark_collectives._driver.description import Description
from spark_collectives._driver.rank_output import OutputPrinter
from spark_collectives._driver.rank_values import read_values
from spark_collectives._jvm.classes import ENTRY_POINT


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
            return read_values(operator.values())
        finally:
            printer.flush()

    def _send(self, description: Description) -> Any:
        function = description.function
        return getattr(self._session._jvm, ENTRY_POINT)(
            description.to_json(),
            [each._jdf for each in description.inputs],
            [each._jc for each in description.expressions()],
            None if function is None else task_serializer.to_java(self._context, function),
        )
