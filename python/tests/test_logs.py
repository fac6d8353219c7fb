"""What ranks print appears on the driver."""

import ctypes
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from spark_collectives import CollectiveException
from support import driver_environment, wait_until


def lines_of(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("[rank")]


def test_a_line_comes_while_the_rank_still_runs(ranks, capsys, tmp_path):
    seen = tmp_path / "seen"

    def task(comm, shard):
        print("epoch 1 of rank", comm.rank)
        wait_until(seen.exists)

    lines = []
    with ThreadPoolExecutor() as threads:
        job = threads.submit(ranks.map_ranks(task, "x int").collect)
        try:
            wait_until(lambda: lines.extend(lines_of(capsys)) or lines or job.done())
            assert not job.done()
        finally:
            seen.touch()
        job.result()
    assert lines == ["[rank 0] epoch 1 of rank 0"]


def test_all_writers_and_line_ends_come_in_order_before_run_returns(ranks, capsys):
    def task(comm, shard):
        print("größe <b>%s</b>\n", file=sys.stderr)
        os.write(1, b"crlf\r\n\r10%\r20%\nnot UTF-8: \xff\n")
        subprocess.run(["sh", "-c", "echo child > /dev/stderr"], check=True)
        print("a" + "é" * 2500)
        print("no end", end="")

    expected = ["größe <b>%s</b>", "", "crlf", "10%", "20%", "not UTF-8: \ufffd", "child"]
    expected += ["a" + "é" * 2000, "é" * 500, "no end"]
    for _ in range(2):  # Workers are used again.
        ranks.run(task)
        assert lines_of(capsys) == [f"[rank 0] {line}" for line in expected]


def test_a_stream_of_the_ranks_own_that_cannot_flush_does_not_fail_it(ranks, size):
    class Unflushable:
        def flush(self):
            sys.stdout = sys.__stdout__  # The worker is used again.
            raise NotImplementedError

    def task(comm, shard):
        sys.stdout = Unflushable()
        return comm.rank

    assert ranks.run(task) == list(range(size))


def test_a_flood_from_code_that_holds_pythons_lock_is_counted(ranks, capsys):
    count = 200_000

    def task(comm, shard):
        if comm.rank == 0:
            text = b"".join(b"line %d\n" % i for i in range(count))
            assert ctypes.PyDLL(None).write(1, text, len(text)) == len(text)

    ranks.run(task)

    lines = lines_of(capsys)
    left_out = [int(found[1]) for line in lines if (found := re.search(r"\((\d+) lines", line))]
    assert lines[:2] == ["[rank 0] line 0", "[rank 0] line 1"]
    assert left_out
    assert len(lines) - len(left_out) + sum(left_out) == count


def test_what_a_rank_prints_just_before_it_fails_is_shown(ranks, capsys):
    def task(comm, shard):
        if comm.rank == 0:
            print("about to fail", end="")
            raise KeyError("the fault")

    with pytest.raises(CollectiveException, match="the fault"):
        ranks.run(task)
    assert lines_of(capsys) == ["[rank 0] about to fail"]


@pytest.mark.classic
@pytest.mark.parametrize(("logs", "shown"), [("all", [0, 1]), ("none", [])])
def test_the_setting_chooses_ranks_up_to_a_scripts_end(logs, shown):
    script = f"""
from pyspark.sql import SparkSession
from spark_collectives import Collectives, configure
builder = SparkSession.builder.master("local[2]").config("spark.collectives.logs", "{logs}")
spark = configure(builder.config("spark.ui.showConsoleProgress", "false")).getOrCreate()
Collectives.on(spark.range(2)).map_ranks(lambda c, s: print("hello", c.rank), "x int").collect()
"""
    errors = subprocess.run(
        [sys.executable, "-c", script],
        env=driver_environment(),
        check=True,
        capture_output=True,
        text=True,
        timeout=180,
    ).stderr
    assert sorted(re.findall(r"\[rank (\d)\] hello \1", errors)) == list(map(str, shown))
    assert errors.count("hello") == 2
    assert "Traceback" not in errors
