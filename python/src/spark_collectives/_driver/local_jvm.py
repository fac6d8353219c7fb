"""A small JVM that runs a group on this host, with no Spark job."""

import os
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextvars import copy_context
from pathlib import Path
from typing import IO, cast

import pyspark

from spark_collectives._jvm.jars import bundle
from spark_collectives._protocol.errors import CollectiveException
from spark_collectives._protocol.messages import Status

_LOG_LINES = 40


def class_path() -> list[str]:
    jars = Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent, "jars")
    if not any(jars.glob("spark-core_*")):
        raise RuntimeError(
            f"Ranks on this host need Java and Spark's jars, but {jars} has none. Install pyspark "
            "in place of pyspark-client, or run the ranks on the cluster (local_mode=False)."
        )
    scala = "2.12" if any(jars.glob("spark-core_2.12-*")) else "2.13"
    return [str(bundle(scala)), str(jars / "*")]


def serve_group(
    arguments: Sequence[str],
    start_rank: Callable[[str], None],
    show: Callable[[str], None] = lambda line: None,
    more_classes: Sequence[str] = (),
) -> tuple[Status, int, str]:
    """Return how the group ended, the rank that raised if one did, and the error's message.

    ``start_rank`` gets each rank's connection info, and ``show`` each line of the JVM's log.
    """
    java = Path(os.environ["JAVA_HOME"], "bin", "java") if os.environ.get("JAVA_HOME") else "java"
    log: deque[str] = deque(maxlen=_LOG_LINES)

    def follow(lines: IO[str]) -> None:
        for line in lines:
            log.append(line)
            show(line)

    with subprocess.Popen(
        [java, "-cp", os.pathsep.join([*class_path(), *more_classes]), *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        # Otherwise Spark's classes warn of a host name that nothing here uses.
        env={**os.environ, "SPARK_LOCAL_IP": "127.0.0.1"},
    ) as jvm:
        # Jupyter finds the cell for a thread's output in a context variable.
        follower = threading.Thread(
            target=copy_context().run,
            args=(follow, jvm.stderr),
            name="collectives-log",
            daemon=True,
        )
        follower.start()
        lines = cast("IO[str]", jvm.stdout)
        try:
            for line in lines:
                kind, _, rest = line.rstrip("\n").partition(" ")
                if kind == "rank":
                    start_rank(rest)
                elif kind == "end":
                    status, failed_rank = rest.split()
                    return Status[status], int(failed_rank), lines.read().rstrip()
        finally:
            # The JVM halts once its input is closed.
            cast("IO[str]", jvm.stdin).close()
            follower.join()
    raise CollectiveException(f"The local group's JVM ended early:\n{''.join(log)}")
