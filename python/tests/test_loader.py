"""The data loader, over real shards. On NCCL its batches go to the GPU."""

import errno
import random
import sys
import threading
from collections import UserDict, namedtuple
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pytest
import torch
from pyspark import cloudpickle
from pyspark.ml.linalg import Vectors

from spark_collectives import Collectives
from spark_collectives._loader import order, reader, spool
from spark_collectives._loader.loader import ShardLoader
from spark_collectives._loader.streaming import prefetched
from spark_collectives.torch import device
from support import wait_until

cloudpickle.register_pickle_by_value(sys.modules[__name__])

ROWS = 101
SCHEMA = "id long, tiny byte, small short, real float, flag boolean, pixels array<float>, "
SCHEMA += "tokens array<int>, text string, blob binary, nested array<array<int>>"
DTYPES = {
    "id": torch.int64,
    "tiny": torch.int8,
    "small": torch.int32,
    "real": torch.float32,
    "flag": torch.bool,
    "pixels": torch.float32,
    "mixed": torch.float64,
    "wide": torch.float64,
}
NAMES = [*DTYPES, "tokens", "text", "blob", "nested"]


def row_of(n):
    wide = Vectors.sparse(64, {n % 64: n + 0.5})
    return {
        "id": n,
        "tiny": n - 50,
        "small": -300 * n,
        "real": n / 4,
        "flag": n % 3 == 0,
        "pixels": [n + 0.25, -n + 0.0, 7.0],
        "tokens": list(range(n % 5)),
        "text": None if n % 7 == 0 else "é\0" * (n % 3) + "x" * (n % 2),
        "blob": bytes([n]) * (n % 4),
        "nested": [[n], [], None],
        "mixed": Vectors.dense(n / 3, 1) if n % 2 else Vectors.sparse(2, {1: n}),
        "wide": wide,
    }


def plain(value):
    return value.tolist() if hasattr(value, "tolist") else value


def expected(n, name):
    value = row_of(n)[name]
    return plain(value.toArray()) if hasattr(value, "toArray") else value


@pytest.fixture(scope="module")
def table(spark):
    from pyspark.ml.linalg import VectorUDT

    schema = spark.createDataFrame([], SCHEMA).schema
    schema.add("mixed", VectorUDT()).add("wide", VectorUDT())
    rows = [tuple(row_of(n).values()) for n in range(ROWS)]
    return spark.createDataFrame(rows, schema).coalesce(1).cache()


def on_ranks(df, size, function):
    """Return the value on each rank of a function, which is given a maker of loaders."""

    def rank(comm, shard):
        counts = comm.all_gather_object(shard.row_count)

        def make(*args, **options):
            return ShardLoader(shard, counts, comm.rank, device(comm), *args, **options)

        return function(make, device(comm))

    return Collectives.on(df).ranks(size).balanced().run(rank)


def small_limits():
    """Has a few rows take the paths of a shard that is larger than memory."""
    stack = ExitStack()
    stack.enter_context(patch.multiple(reader, _WHOLE_BYTES=0, _PIECE_BYTES=3000, _PIECE_ROWS=5))
    stack.enter_context(patch.object(spool, "_MEMORY_BYTES", 20))
    return stack


def ids_of(loader):
    return [batch[0].tolist() for batch in loader]


def test_every_row_comes_once_with_its_values_on_every_path(table, size):
    draw = random.Random(16)
    cases = [
        {
            "columns": ["id", *draw.sample(NAMES if draw.random() < 0.5 else list(DTYPES), 4)],
            "batch_size": draw.choice([1, 2, 11, 16, ROWS // size, 1000]),
            "shuffle": draw.random() < 0.7,
            "seed": draw.randrange(-(2**70), 2**70),
            "prefetch": draw.randrange(3),
            "max_device_bytes": draw.choice([None, 0]),
        }
        for _ in range(24)
    ]

    def read(make, target, case):
        loader = make(**case)
        batches = list(loader)
        assert len(batches) == len(loader)
        for batch in batches:
            for name, values in zip(case["columns"], batch, strict=True):
                if name in DTYPES:
                    assert (values.dtype, values.device) == (DTYPES[name], target)
                elif name == "tokens":
                    assert {(each.dtype, each.device) for each in values} == {(torch.int32, target)}
        rows = [[list(map(plain, row)) for row in zip(*batch, strict=True)] for batch in batches]
        return loader.streams, rows

    def read_all(make, target):
        found = [read(make, target, case) for case in cases]
        with small_limits(), patch.multiple(order, _BLOCK_BYTES=300, _WINDOW_BLOCKS=3):
            return found + [read(make, target, case) for case in cases]

    results = zip(*on_ranks(table, size, read_all), strict=True)

    paths = set()
    for number, (case, ranks) in enumerate(zip(cases * 2, results, strict=True)):
        names, limit, is_large = case["columns"], case["batch_size"], number >= len(cases)
        dense = set(DTYPES) - ({"wide"} if is_large else set())
        streams = case["max_device_bytes"] == 0 or not dense.issuperset(names)
        paths.add((streams, is_large))
        assert {each for each, _ in ranks} == {streams}, case
        assert len({len(batches) for _, batches in ranks}) == 1, case
        for _, (*full, last) in ranks:
            assert all(len(batch) == limit for batch in full), case
            assert 1 <= len(last) <= limit + 1, case
        rows = [row for _, batches in ranks for batch in batches for row in batch]
        wanted = [[expected(n, name) for name in names] for n in range(ROWS)]
        assert sorted(rows, key=lambda row: row[0]) == wanted, case
    assert len(paths) == 4


def test_the_order_follows_from_the_seed_and_the_epoch_alone(table, size):
    def orders(make, target):
        def order_of(epoch, **options):
            loader = make(["id"], 8, **options)
            loader.sampler.set_epoch(epoch)
            torch.manual_seed(random.random() * 1e9)
            assert ids_of(loader) == ids_of(loader)
            return ids_of(loader)

        stored, usual = order_of(5), order_of(1, shuffle=True, seed=2)
        with small_limits():
            assert order_of(1, shuffle=True, seed=2, max_device_bytes=0) == usual
        others = [order_of(e, shuffle=True, seed=s) for e, s in [(2, 1), (1, 3), (2, 2)]]
        assert len({str(each) for each in [stored, usual, *others]}) == 5
        rows = [n for batch in stored for n in batch]
        assert rows == sorted(rows)
        return [rows.index(n) for n in usual[0]]

    first, again = (on_ranks(table, size, orders) for _ in range(2))

    assert first == again
    assert len(set(map(tuple, first))) == size


def test_a_saved_state_resumes_at_any_batch(table, size):
    def check(make, target):
        for limit in (None, 0):
            loader, later = (make(["id"], 7, True, max_device_bytes=limit) for _ in range(2))
            loader.set_epoch(3)
            states = [loader.state_dict()] + [loader.state_dict() for _ in loader]
            whole = ids_of(loader)
            for taken, state in enumerate(states):
                later.load_state_dict(state)
                later.set_epoch(3)
                assert later.state_dict() == state
                assert ids_of(later) == whole[taken:]
                assert ids_of(later) == whole
            later.load_state_dict(states[2])
            later.set_epoch(4)
            assert len(ids_of(later)) == len(whole)
        other = make(["id"], 5)
        with pytest.raises(ValueError, match=r"saved within an epoch of .*'batch_size': 7"):
            other.load_state_dict(states[2])
        other.load_state_dict(states[-1])
        assert ids_of(other) == []
        return states

    first, *others = on_ranks(table, size, check)

    assert others == [first] * (size - 1)


def test_a_batch_that_is_changed_leaves_the_rows_alone(table, size):
    def check(make, target):
        for limit in (None, 0):
            loader = make(["id", "tokens"] if limit == 0 else ["id"], 1000, max_device_bytes=limit)
            before = [[plain(each) for each in column] for column in next(iter(loader))]
            for column in next(iter(loader)):
                for each in column:
                    each += 1
            assert [[plain(each) for each in column] for column in next(iter(loader))] == before

    on_ranks(table, size, check)


def test_collate_works_on_the_host_and_its_tensors_reach_the_device(table, size):
    def check(make, target):
        pair = namedtuple("pair", "ids blobs")
        threads = set()

        def collate(ids, tokens, blobs):
            assert ids.is_cpu
            threads.add(threading.current_thread() is threading.main_thread())
            packed = torch.nn.utils.rnn.pack_sequence([ids.float()])
            return UserDict(pair=pair(ids, blobs), more=[(torch.cat(tokens),)], packed=packed)

        for prefetch in (0, 2):
            threads.clear()
            for batch in make(["ID", "tokens", "blob"], 9, collate=collate, prefetch=prefetch):
                ids, blobs = batch["pair"]
                (tokens,), packed = batch["more"][0], batch["packed"]
                assert (type(batch), type(batch["pair"])) == (UserDict, pair)
                assert {ids.device, tokens.device, packed.data.device} == {target}
                assert packed.batch_sizes.is_cpu
                assert blobs == [row_of(n)["blob"] for n in ids.tolist()]
                assert tokens.tolist() == [t for n in ids.tolist() for t in row_of(n)["tokens"]]
            assert threads == {prefetch == 0}
        with pytest.raises(ZeroDivisionError):
            list(make(["id"], 9, collate=lambda ids: 1 // 0))

    on_ranks(table, size, check)


@pytest.mark.gpu
def test_a_batch_keeps_its_values_until_slow_kernels_have_read_it(spark, size):
    df = spark.range(64 * size).selectExpr("id", "array_repeat(float(id), 50000) x")

    def check(make, target):
        sums = []
        for ids, x in make(["id", "x"], 2, shuffle=True, max_device_bytes=0):
            torch.cuda._sleep(20_000_000)
            sums.append((x - ids[:, None]).abs().sum())
        return torch.stack(sums).tolist()

    assert on_ranks(df, size, check) == [[0.0] * 32] * size


def test_bad_input_is_refused_at_once(spark, size):
    df = spark.range(size).selectExpr(
        "id",
        "1 twin",
        "2 twin",
        "1.5 price",
        "int(null) hole",
        "boolean(null) maybe",
        "array_repeat(int(null), int(id) + 1) gaps",
    )
    cases = [
        (TypeError, "list of one or more names, but is 'id'", "id", 1, {}),
        (TypeError, "list of one or more names", [], 1, {}),
        (ValueError, r"no column 'x'. Its columns are \['id'", ["x"], 1, {}),
        (ValueError, "'twin' is ambiguous", ["twin"], 1, {}),
        (ValueError, r"'price' .* is decimal\(2,1\). Cast", ["price"], 1, {}),
        (ValueError, "'hole' .* holds nulls", ["hole"], 1, {}),
        (ValueError, "'maybe' .* holds nulls", ["maybe"], 1, {}),
        (ValueError, "'gaps' .* holds nulls", ["gaps"], 1, {}),
        (ValueError, "batch_size must be at least 1, but is 0", ["id"], 0, {}),
        (TypeError, "batch_size must be an integer, but is 2.0", ["id"], 2.0, {}),
        (TypeError, "seed must be an integer", ["id"], 1, {"shuffle": True, "seed": None}),
        (ValueError, "prefetch must be at least 0", ["id"], 1, {"prefetch": -1}),
        (TypeError, "collate must be a function", ["id"], 1, {"collate": "pad"}),
    ]

    def check(make, target):
        for error, message, columns, batch_size, options in cases:
            with pytest.raises(error, match=message):
                make(columns, batch_size, **options)

    def too_few(make, target):
        with pytest.raises(ValueError, match=f"has {size - 1} rows for {size} ranks"):
            make(["id"], 1)

    on_ranks(df, size, check)
    on_ranks(spark.range(size - 1), size, too_few)


def test_any_balanced_shares_get_equally_many_batches_of_all_their_rows():
    draw = random.Random(3)
    for _ in range(500):
        ranks, batch_size = draw.randint(1, 9), draw.choice([1, 2, 3, 8, 64])
        total = ranks + draw.randrange(draw.choice([3, 30, 2000]))
        counts = [len(range(rank, total, ranks)) for rank in range(ranks)]
        full = order.batch_count(counts, batch_size) - 1
        assert all(1 <= count - full * batch_size <= batch_size + 1 for count in counts)


@pytest.mark.parametrize("row_bytes", [1000, 150_000, 3 << 20, 2 << 30])
def test_a_shuffle_of_more_than_memory_reads_bounded_windows_from_all_over(row_bytes):
    count = max(50, (3 << 30) // row_bytes + 7)

    windows = list(order.windows(count, row_bytes, (1, 2, 3)))

    assert len(windows) > 2
    assert np.array_equal(np.sort(np.concatenate([each.rows for each in windows])), range(count))
    for window in windows:
        assert len(window.rows) * row_bytes <= max(1 << 30, row_bytes)
        assert sum(map(len, window.blocks)) == len(window.rows)
        if len(window.rows) > 1:
            # In sorted input, each part of a window is a fair sample of all rows.
            assert window.rows[:200].mean() == pytest.approx(count / 2, rel=0.2)


def test_prefetching_stays_its_depth_ahead_and_ends_with_its_reader():
    made = []
    results = prefetched(lambda n: made.append(threading.current_thread()) or n, range(100), 2)

    assert next(results) == 0
    wait_until(lambda: len(made) == 3)
    results.close()

    wait_until(lambda: not made[0].is_alive())
    assert len(made) == 3


def test_a_spill_goes_to_sparks_directory_and_names_it_in_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_MEMORY_BYTES", 2)
    monkeypatch.setenv("SPARK_LOCAL_DIRS", f"{tmp_path}/local,/other")

    with pytest.raises(OSError, match=r"spill a rank's rows to .*/local: .*local.dir") as raised:
        spool.Spool().write(b"abc")
    assert raised.value.errno == errno.ENOENT

    (tmp_path / "local").mkdir()
    written = spool.Spool()
    written.write(b"abc")
    written.write(b"d")
    assert written.finish().tobytes() == b"abcd"
    assert list((tmp_path / "local").iterdir()) == []
