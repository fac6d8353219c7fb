"""Requests to a Spark Connect server: calls of a table-valued function that the library answers."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

from pyspark import cloudpickle
from pyspark.serializers import NoOpSerializer
from pyspark.sql.connect import proto
from pyspark.sql.connect.client import SparkConnectClient
from pyspark.sql.connect.column import Column
from pyspark.sql.connect.expressions import Expression, LiteralExpression, SubqueryExpression
from pyspark.sql.connect.plan import UnresolvedTableValuedFunction
from pyspark.sql.types import NullType, StringType
from pyspark.util import PythonEvalType

from spark_collectives._driver.description import Description
from spark_collectives._driver.task_serializer import task_of
from spark_collectives._jvm.classes import REQUEST_FUNCTION, VERSION

#: With the rest of its plan, it must fit a message of gRPC, which has 128 MiB in Spark Connect.
_MAX_FUNCTION_BYTES = 100 << 20


class ConnectRequest(UnresolvedTableValuedFunction):
    """A plan with the arguments that the JVM's class of this name reads."""

    def __init__(self, verb: str, key: str, description: Description | None = None) -> None:
        arguments = [_text(VERSION), _text(verb), _text(key)]
        if description is not None:
            arguments += _arguments_of(description)
        super().__init__(REQUEST_FUNCTION, arguments)


class SingleRequest(ConnectRequest):
    """One that is sent once. Without a plan ID, it stays out of the server's cache of plans."""

    def plan(self, session: SparkConnectClient) -> proto.Relation:
        relation = super().plan(session)
        relation.common.ClearField("plan_id")
        return relation


def ask(client: SparkConnectClient, verb: str, key: str, seconds: float) -> Any:
    """Return the reply to a request that runs no job, or raise ``grpc.RpcError``.

    The client's own calls have no deadline, and try again for ten minutes.
    """
    request = client._analyze_plan_request_with_metadata()
    request.schema.plan.root.CopyFrom(SingleRequest(verb, key).plan(client))
    metadata = client._builder.metadata()
    reply = client._stub.AnalyzePlan(request, metadata=metadata, timeout=seconds)
    return json.loads(reply.schema.schema.struct.fields[0].name)


class _Task(Expression):
    """A rank's task as a UDF, to which the server adds its interpreter and the session's files."""

    def __init__(self, function: Callable[..., object], name: str) -> None:
        super().__init__()
        self._name = name
        # Spark's worker takes this as it takes the task of an RDD.
        command = task_of(function), None, NoOpSerializer(), NoOpSerializer()
        self._command: bytes = cloudpickle.dumps(command)
        if len(self._command) > _MAX_FUNCTION_BYTES:
            raise ValueError(
                f"The ranks' function pickles to {len(self._command) >> 20} MiB, and the limit "
                f"over Spark Connect is {_MAX_FUNCTION_BYTES >> 20} MiB. Send large values with "
                "spark.addArtifact or as a DataFrame, or read them from storage."
            )

    def to_plan(self, session: SparkConnectClient) -> proto.Expression:
        expression = proto.Expression()
        udf = expression.common_inline_user_defined_function.python_udf
        udf.output_type.null.SetInParent()
        udf.eval_type = PythonEvalType.NON_UDF
        udf.command = self._command
        udf.python_ver = "{}.{}".format(*sys.version_info)
        return expression

    def __repr__(self) -> str:
        return self._name


def _arguments_of(description: Description) -> Sequence[Any]:
    function, name = description.function, description.function_name
    task = LiteralExpression(None, NullType()) if function is None else _Task(function, name)
    inputs: Sequence[Any] = description.inputs
    tables = [Column(SubqueryExpression(df._plan, "table_arg")) for df in inputs]
    return [_text(description.to_json()), Column(task), *tables, *description.expressions()]


def _text(value: str) -> Column:
    return Column(LiteralExpression(value, StringType()))
