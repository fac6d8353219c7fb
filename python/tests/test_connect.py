"""What is particular to Spark Connect. With --connect, other files' tests run over it too."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock
from uuid import UUID

import numpy as np
import pytest
from pyspark.errors import AnalysisException, IllegalArgumentException, PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import support
from connect_server import connect_server, with_library
from spark_collectives import CollectiveException, Collectives, PythonRankException
from spark_collectives import Reduction as R
from spark_collectives._jvm.classes import REQUEST_FUNCTION, VERSION
from support import await_all_gone, driver_environment, record_pid, wait_until

pytestmark = pytest.mark.connect


@pytest.fixture
def stranger(server):
    """Another session of the same server."""
    session = SparkSession.builder.remote(server).create()
    yield session
    session.stop()


def test_the_backend_is_reported_and_results_equal_spark_sql(spark, size):
    df = spark.range(0, 1000, 1, 4).selectExpr("id * id % 17 x")
    ranks = Collectives.on(df).ranks(size)

    def total(comm, shard):
        value = np.array([shard.to_numpy("x").sum()])
        comm.all_reduce(value)
        return {"total": int(value[0]), "backend": comm.backend}

    reduced = ranks.all_reduce(R.sum("x"), R.count())
    mapped = ranks.map_ranks(total, "total long, backend string")

    expected = df.agg(F.sum("x"), F.count("*")).first()
    assert reduced.collect() == [expected]
    assert mapped.collect() == [(expected[0], support.BACKEND)] * size
    assert ranks.run(total) == [{"total": expected[0], "backend": support.BACKEND}] * size


def test_all_uses_of_a_result_in_a_query_or_a_cache_are_one_run(spark, ranks, size):
    def draw(comm, shard):
        return {"x": comm.all_gather_object(random.SystemRandom().random())[0]}

    result, other = (ranks.map_ranks(draw, "x double") for _ in range(2))

    assert result.union(result).union(other).distinct().count() == 2
    assert spark.sql("select * from {a} except all select * from {b}", a=result, b=result).isEmpty()
    cached = result.cache().first().x
    assert Collectives.on(result).all_reduce(R.max(result["x"])).first()[0] == cached
    result.unpersist()
    assert result.first().x != cached


def test_a_result_follows_a_view_that_has_changed_its_types(spark):
    spark.sql("with t as (select 1 x) select * from t").createOrReplaceTempView("changing")
    result = Collectives.on(spark.table("changing")).ranks(1).all_reduce(R.max("x")).cache()
    assert result.collect() == [(1,)]

    spark.sql("select 2.5d x").createOrReplaceTempView("changing")

    assert result.collect() == [(2.5,)]


def test_expressions_are_resolved_and_named_as_in_spark_sql(spark):
    df = spark.range(6).selectExpr("id", "named_struct('a', id + 1) s", "array(id, 2) v")
    columns = [
        df.s.a,
        df["v"][0] * 2.5,
        F.when(df.id > 2, 1).otherwise(0),
        F.expr("id % 4").cast("double"),
        F.aggregate("v", F.lit(0).cast("long"), lambda total, x: total + x).alias("t"),
        df.id + spark.range(3).agg(F.max("id")).scalar(),
    ]

    row = Collectives.on(df).all_reduce(*map(R.sum, columns)).first()

    expected = df.agg(*map(F.sum, columns)).first()
    assert (row, row.__fields__[:4]) == (expected, expected.__fields__[:4])
    with pytest.raises(AnalysisException, match="`absent`"):
        Collectives.on(df.select("absent")).all_gather()


def test_ranks_need_no_hints_and_get_the_clients_package(stranger):
    stranger.conf.set("spark.sql.optimizer.disableHints", "true")

    def look(comm, shard):
        return comm.size, "modules.zip" in sys.modules["spark_collectives"].__file__

    assert Collectives.on(stranger.range(2)).ranks(2).run(look) == [(2, True)] * 2


def test_sessions_keep_their_files_and_output_apart(spark, stranger, tmp_path, monkeypatch):
    from spark_collectives._driver import connect_output

    replies = {spark.client: "", stranger.client: ""}
    ask = connect_output.ask

    def record(client, *request):
        reply = ask(client, *request)
        replies[client] += reply["text"]
        return reply

    monkeypatch.setattr(connect_output, "ask", record)

    def run_in(session, name):
        (tmp_path / name).mkdir()
        for module in ("in_both", f"only_{name}"):
            (tmp_path / name / f"{module}.py").write_text(f"OWNER = {name!r}")
            session.addArtifacts(str(tmp_path / name / f"{module}.py"), pyfile=True)

        def task(comm, shard):
            from importlib.util import find_spec

            (tmp_path / name / "started").touch()
            while len(list(tmp_path.glob("*/started"))) < 2:
                time.sleep(0.02)
            print("printed by", name)
            return __import__("in_both").OWNER, [n for n in "ab" if find_spec(f"only_{n}")]

        return Collectives.on(session.range(1)).ranks(1).timeout(60).run(task)

    with ThreadPoolExecutor() as threads:
        values = list(threads.map(run_in, (spark, stranger), "ab"))

    assert values == [[("a", ["a"])], [("b", ["b"])]]
    assert [set(text.splitlines()) for text in replies.values()] == [
        {"[rank 0] printed by a"},
        {"[rank 0] printed by b"},
    ]


def test_sessions_keep_their_functions_and_checkpoints_apart(spark, stranger, monkeypatch):
    from spark_collectives._driver import connect

    monkeypatch.setattr(connect, "uuid4", lambda: UUID(int=1))

    def result_of(session, name):
        def task(comm, shard):
            found = comm.restore()
            comm.checkpoint(name)
            return {"name": [name], "found": [found]}

        return (
            Collectives.on(session.range(1)).ranks(1).map_ranks(task, "name string, found string")
        )

    own = result_of(spark, "own").cache()

    assert own.collect() == [("own", None)]
    assert result_of(stranger, "strange").collect() == [("strange", None)]
    own.unpersist()


def test_two_sessions_cannot_use_one_checkpoint_directory_at_once(spark, stranger, tmp_path):
    def hold(comm, shard):
        (tmp_path / "held").touch()
        wait_until((tmp_path / "tried").exists)

    def run_in(session, task):
        return Collectives.on(session.range(1)).ranks(1).checkpoint_dir(tmp_path / "d").run(task)

    with ThreadPoolExecutor() as threads:
        holder = threads.submit(run_in, spark, hold)
        try:
            wait_until(lambda: (tmp_path / "held").exists() or holder.done())
            with pytest.raises((CollectiveException, PySparkException), match="in use"):
                run_in(stranger, lambda comm, shard: comm.restore())
        finally:
            (tmp_path / "tried").touch()
        assert holder.result() == [None]


def test_the_last_lines_come_before_a_session_stops(stranger, capsys):
    ranks = Collectives.on(stranger.range(1)).ranks(1)
    ranks.map_ranks(lambda comm, shard: print("last words"), "x int").collect()

    stranger.stop()

    assert "[rank 0] last words\n" in capsys.readouterr().err


def test_output_goes_on_after_a_stray_error(stranger, capsys, monkeypatch, tmp_path):
    from spark_collectives._driver import connect_output

    errors, ask = [OSError("reset by a proxy")], connect_output.ask

    def fail_once(client, *request):
        if errors and client is stranger.client:
            raise errors.pop()
        return ask(client, *request)

    def task(comm, shard):
        print("still heard")
        while not (tmp_path / "seen").exists():
            time.sleep(0.02)

    monkeypatch.setattr(connect_output, "ask", fail_once)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(Collectives.on(stranger.range(1)).ranks(1).run, task)
        try:
            wait_until(lambda: "still heard" in capsys.readouterr().err)
        finally:
            (tmp_path / "seen").touch()
        assert (job.result(), errors) == ([None], [])


LEAVING = """
import os, sys, time
from pathlib import Path
from pyspark.sql import SparkSession
from spark_collectives import Collectives

server, directory, size = sys.argv[1:]

def task(comm, shard):
    Path(directory, str(os.getpid())).touch()
    time.sleep(600) if comm.rank else comm.barrier()

spark = SparkSession.builder.remote(server).getOrCreate()
Collectives.on(spark.range(1)).ranks(int(size)).map_ranks(task, "x int").collect()
"""


def test_a_client_that_is_killed_leaves_no_group_running(
    server, run, size, tmp_path, tmp_path_factory
):
    script = tmp_path_factory.mktemp("client") / "client.py"
    script.write_text(LEAVING)
    with subprocess.Popen([sys.executable, script, server, tmp_path, str(size)]) as client:
        try:
            wait_until(lambda: len(os.listdir(tmp_path)) == size or client.poll() is not None)
        finally:
            client.send_signal(signal.SIGKILL)

    await_all_gone(tmp_path, size)
    assert run(lambda comm: comm.rank) == list(range(size))


@pytest.mark.soak
def test_a_session_that_is_stopped_leaves_no_group_running(stranger, size, tmp_path):
    stranger.addArtifacts(support.__file__, pyfile=True)

    def task(comm, shard):
        record_pid(tmp_path)
        time.sleep(600)

    with ThreadPoolExecutor() as threads:
        job = threads.submit(Collectives.on(stranger.range(1)).ranks(size).run, task)
        wait_until(lambda: len(os.listdir(tmp_path)) == size or job.done())
        stranger.stop()
        assert job.exception()

    await_all_gone(tmp_path, size)


@pytest.mark.soak
def test_a_client_that_waits_in_silence_keeps_its_group(spark):
    seconds = int(spark.conf.get("spark.collectives.clientTimeout").removesuffix("s")) + 1

    assert Collectives.on(spark.range(1)).ranks(1).run(lambda *_: time.sleep(seconds)) == [None]


@pytest.mark.soak
def test_values_that_are_lost_between_two_pages_are_all_of_the_next_run(ranks, size, tmp_path):
    def task(comm, shard):
        number = comm.all_gather_object(random.SystemRandom().random())[0]
        if comm.rank == 1:
            (tmp_path / f"{support.executor_pid()} {number}").touch()
        return support.HookedValue(number), bytes((comm.rank == 1) * 90_000_000)

    support.HOOKS.append(lambda: os.kill(int(os.listdir(tmp_path)[0].split()[0]), signal.SIGKILL))
    values = ranks.run(task)

    assert len(os.listdir(tmp_path)) == 2, "the function did not run again"
    assert [number for number, _ in values] == [values[0][0]] * size
    assert len(values[1][1]) == 90_000_000


def test_a_long_traceback_comes_whole(ranks):
    def task(comm, shard):
        raise KeyError("start" + "x" * 20_000 + "end")

    with pytest.raises(PythonRankException, match=r"(?s)^Traceback.*'startx{20000}end'$"):
        ranks.run(task)


def described(**changes):
    fields = {"operator": "ALL_GATHER", "options": {}, "reductions": [], "functionName": ""}
    return json.dumps({**fields, **changes})


MALFORMED = [
    ("FRAME", "{", "malformed: Unexpected end"),
    ("FRAME", "null", "malformed: it is null"),
    ("FRAME", "{}", "malformed: it lacks"),
    ("FRAME", "[" * 100_000, "malformed"),
    ("FRAME", described(operator="SCATTER"), "malformed: .*SCATTER"),
    ("FRAME", described(colour="red"), "malformed: .*colour"),
    ("FRAME", described(options={"ranks": -1}), "ranks must be at least 1"),
    ("FRAME", described(options={"timeout": "soon"}), "malformed: the timeout"),
    ("FRAME", described(operator="ALL_REDUCE", reductions=[None]), "a reduction is null"),
    ("FRAME", described(operator="ALL_REDUCE", reductions=[{"kind": "SUM"}]), "has no column"),
    ("FRAME", described(operator="MAP_RANKS"), "malformed: map_ranks has no schema"),
    ("FRAME", described(operator="MAP_RANKS", schema="{x"), "malformed: its schema"),
    ("FRAME", described(operator="MAP_RANKS", schema="x int"), "malformed: it has no function"),
    ("FRAME", described(operator="RUN"), "malformed: run gives no DataFrame"),
    ("RUN", described(), "malformed: only run"),
    ("MORE_VALUES", "", "no values of that run"),
    ("OUTPUT", "", "malformed: its key is no number"),
    ("SHOUT", "", "malformed: there is no request 'SHOUT'"),
]


def test_bad_requests_are_refused_and_the_server_goes_on(spark, ranks, size):
    def request(arguments, **values):
        return spark.sql(f"select * from {REQUEST_FUNCTION}({arguments})", values).collect()

    for verb, description, message in MALFORMED:
        with pytest.raises(IllegalArgumentException, match=message):
            send(spark, VERSION, verb, description)
    with pytest.raises(IllegalArgumentException, match=f"collectives 0.0.1, .* is {VERSION}"):
        send(spark, "0.0.1", "FRAME", described())
    with pytest.raises(IllegalArgumentException, match="malformed: it has no verb"):
        request("1")
    with pytest.raises(IllegalArgumentException, match="malformed: it has no input"):
        request(f"'{VERSION}', 'FRAME', 'key', '{{}}'")
    with pytest.raises(IllegalArgumentException, match="characters, and the limit is 8388608"):
        ranks.all_reduce(R.count().alias("x" * (8 << 20)))
    ballast = bytes(101 << 20)
    with pytest.raises(ValueError, match="101 MiB, and the limit over Spark Connect is 100 MiB"):
        ranks.run(lambda comm, shard: len(ballast))

    assert ranks.run(lambda comm, shard: comm.rank) == list(range(size))


def send(spark, version, verb, description):
    from pyspark.sql.connect.column import Column

    table = Column(spark.range(1).asTable()._subquery_expr)
    texts = map(F.lit, (version, verb, "key", description, None))
    return spark.tvf._fn(REQUEST_FUNCTION, *texts, table).schema


def test_a_server_of_another_version_is_named(stranger, monkeypatch):
    from spark_collectives._driver import connect

    monkeypatch.setattr(connect, "VERSION", "9.9")

    message = f"(?s)has spark-collectives {VERSION}, and this client has 9.9.*2.13-9.9-bundle.jar"
    with pytest.raises(RuntimeError, match=message):
        Collectives.on(stranger.range(1))


def test_a_server_that_does_not_answer_is_asked_once(stranger, monkeypatch):
    # PySpark tries each request for ten minutes.
    unanswered = Mock(side_effect=PySparkException("unavailable"))
    monkeypatch.setattr(stranger.client, "_analyze", unanswered)

    with pytest.raises(PySparkException, match="unavailable"):
        Collectives.on(stranger.range(1))

    unanswered.assert_called_once()


def test_an_estimator_is_refused(spark):
    from spark_collectives.ml import KMeans

    with pytest.raises(NotImplementedError, match="do not work over Spark Connect"):
        KMeans()


def test_a_dataframe_of_another_session_is_refused(ranks, stranger):
    with pytest.raises(ValueError, match="must be of one session"):
        ranks.run(print, other=stranger.range(1))


@pytest.mark.parametrize(
    ("has_jar", "problem"),
    [(False, "lacks the jar"), pytest.param(True, "without the plugin", marks=pytest.mark.soak)],
)
def test_a_server_that_lacks_the_library_gives_the_lines_to_add(has_jar, problem, tmp_path):
    jar = {"spark.jars": with_library()["spark.jars"]} if has_jar else {}
    lines = r"\n  --jars spark-collectives_2.13-.*jar\n  --conf spark.plugins=io.*Plugin$"
    with connect_server(tmp_path, {"spark.master": "local", **jar}) as address:
        session = SparkSession.builder.remote(address).create()
        with pytest.raises(RuntimeError, match=f"server .*{problem}.*{lines}"):
            Collectives.on(session.range(1))
        session.stop()


LOCAL = """
import sys
from pyspark.sql import SparkSession
from spark_collectives import Collectives, configure

builder = configure(SparkSession.builder).config("spark.ui.enabled", "false")
builder.config("spark.connect.grpc.binding.address", "127.0.0.1")
spark = builder.getOrCreate()
result = Collectives.on(spark.range(2)).map_ranks(lambda c, s: print("hi") or [(c.size,)], "n int")
print(type(spark).__module__, [row.n for row in result.collect()])
spark.stop()
"""


def test_configure_sets_up_the_server_that_pyspark_starts(tmp_path):
    environment = {
        k: v for k, v in driver_environment().items() if not k.startswith("SPARK_CONNECT")
    }
    environment["SPARK_REMOTE"] = "local[2]"
    (tmp_path / "local.py").write_text(LOCAL)
    command = [sys.executable, "local.py"]

    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert done.stdout.splitlines() == ["pyspark.sql.connect.session [2, 2]"], done.stderr[-3000:]
    assert "[rank 0] hi\n" in done.stderr
    assert "Traceback" not in done.stderr
