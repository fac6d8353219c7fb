"""Sends operators to a Spark Connect server."""

import json
import threading
from collections import deque
from contextlib import suppress
from typing import Any
from uuid import uuid4

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame
from pyspark.sql.connect import proto
from pyspark.sql.connect.client import SparkConnectClient
from pyspark.sql.connect.dataframe import DataFrame as RemoteDataFrame
from pyspark.sql.connect.session import SparkSession

from spark_collectives._driver.connect_output import RemoteOutput
from spark_collectives._driver.connect_requests import ConnectRequest, SingleRequest, ask
from spark_collectives._driver.description import Description
from spark_collectives._driver.rank_values import read_values
from spark_collectives._driver.task_serializer import package_archive
from spark_collectives._jvm.classes import PLUGIN, REQUEST_FUNCTION, VERSION

_DROP_SECONDS = 5
_STATE = "_collectives_state"

_lock = threading.Lock()


class _SessionState:
    """What lasts as long as a session.

    It is kept on the session's client, and must not hold the session: PySpark can deadlock when the
    garbage collector closes one that was in a cycle.
    """

    def __init__(self, client: SparkConnectClient) -> None:
        self.output = RemoteOutput(client)
        self.sending = threading.Lock()
        self.has_package = False
        self.server_fits = False

    @staticmethod
    def of(client: SparkConnectClient) -> "_SessionState":
        with _lock:
            if _STATE not in vars(client):
                vars(client)[_STATE] = _SessionState(client)
            state: _SessionState = vars(client)[_STATE]
        return state


class ConnectChannel:
    def __init__(self, session: SparkSession) -> None:
        self._session = session
        self._state = _SessionState.of(session.client)
        if not self._state.server_fits:
            _check_server(session)
            self._state.server_fits = True

    def frame(self, description: Description) -> DataFrame:
        self._send_package(description)
        result = RemoteDataFrame(_Result("FRAME", uuid4().hex, description), self._session)
        _ = result.schema  # Bad arguments are refused now, as on a classic session.
        return result

    def values(self, description: Description) -> list[Any]:
        self._send_package(description)
        source = _RemoteValues(self._session.client, description)
        self._state.output.follow()
        try:
            return read_values(source.sizes, source.next_bytes)
        finally:
            source.close()
            self._state.output.flush()

    def _send_package(self, description: Description) -> None:
        with self._state.sending:
            if description.function is not None and not self._state.has_package:
                self._session.addArtifacts(str(package_archive()), pyfile=True)
                self._state.has_package = True


class _Result(ConnectRequest):
    def plan(self, session: SparkConnectClient) -> proto.Relation:
        # Actions are PySpark's own. This is the only sign that one is about to run the operator.
        _SessionState.of(session).output.follow()
        return super().plan(session)


class _RemoteValues:
    """Reads the rows of the JVM's ``ValuePages``."""

    def __init__(self, client: SparkConnectClient, description: Description) -> None:
        self._client = client
        self._key = uuid4().hex
        self._request = SingleRequest("RUN", self._key, description)
        self._rows: deque[dict[str, Any]] = deque()
        self._unread = -1  # Unknown, until the sizes have come.

    def sizes(self) -> list[int]:
        self._fetch()
        sizes: list[int] = self._rows.popleft()["sizes"]
        self._unread = sum(sizes)
        return sizes

    def next_bytes(self) -> bytes | None:
        self._fetch()
        data: bytes | None = self._rows[0]["bytes"]
        if data is not None:
            self._rows.popleft()
            self._unread -= len(data)
        return data

    def close(self) -> None:
        if self._unread:
            with suppress(Exception):  # The session or the server may have ended.
                ask(self._client, "DROP_VALUES", self._key, _DROP_SECONDS)

    def _fetch(self) -> None:
        if not self._rows:
            request, self._request = self._request, SingleRequest("MORE_VALUES", self._key)
            table = self._client.to_table(request.to_proto(self._client), request.observations)[0]
            self._rows.extend(table.to_pylist())


def _check_server(session: SparkSession) -> None:
    if (version := session.version).startswith("3."):
        raise _unfit(f"runs Spark {version}, and needs 4.0 or later")
    try:
        server = json.loads(RemoteDataFrame(SingleRequest("HELLO", ""), session).columns[0])
    except PySparkException as error:
        if REQUEST_FUNCTION not in str(error):
            raise
        raise _unfit("lacks the jar of spark-collectives, or has an older one") from None
    if server["version"] != VERSION:
        raise _unfit(f"has spark-collectives {server['version']}, and this client has {VERSION}")
    if not server["plugin"]:
        raise _unfit("was started without the plugin of spark-collectives")


def _unfit(problem: str) -> RuntimeError:
    return RuntimeError(
        f"The Spark Connect server {problem}. Start it with these, beside any jars and plugins "
        f"that it has:\n  --jars spark-collectives_2.13-{VERSION}-bundle.jar\n"
        f"  --conf spark.plugins={PLUGIN}"
    )
