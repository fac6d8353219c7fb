"""TorchDistributor: what PySpark's class does, and the context."""

import json
import os
import threading

import pytest
import torch
import torch.distributed as dist
from pyspark.ml.torch.distributor import TorchDistributor as PySparkDistributor

import support
import trainings
from spark_collectives import CollectiveMismatchException, PythonRankException
from spark_collectives._torch.training import Placement, Training, environment
from spark_collectives.torch import TorchDistributor, get_context
from trainings import DEVICE, ON_GPU

SCRIPT = """
import atexit, json, os, sys
os.environ["TORCH_FR_BUFFER_SIZE"] = "77"
assert __name__ == "__main__" and "torch" not in sys.modules
rank = os.environ["RANK"]
atexit.register(print, "last words of", rank)
report = open(os.path.join(sys.argv[1], rank), "w")
json.dump({**os.environ, "argv": sys.argv[2:], "path": sys.path[0]}, report)
if sys.argv[2] == "abruptly" and rank == "1":
    report.close()
    os._exit(0)
sys.exit()
"""


def on_cluster(size=2):
    return TorchDistributor(size, local_mode=False, use_gpu=ON_GPU)


@pytest.mark.classic
def test_scripts_give_the_weights_that_they_give_under_pysparks_class(spark, tmp_path):
    ours = on_cluster().run(trainings.four_ways, tmp_path / "ours")
    theirs = PySparkDistributor(2, False, ON_GPU).run(trainings.four_ways, tmp_path / "theirs")

    assert list(ours) == ["batch norm", "join", "FSDP2", "checkpoint"]
    assert ours == theirs


@pytest.mark.parametrize(("local_mode", "end"), [(False, "abruptly"), (True, "well")])
def test_a_script_gets_its_arguments_and_torchruns_variables(
    spark, tmp_path, capfd, local_mode, end
):
    script = tmp_path / "train.py"
    script.write_text(SCRIPT)
    use_gpu = ON_GPU and not local_mode

    assert TorchDistributor(2, local_mode, use_gpu).run(str(script), tmp_path, end, 0.5) is None

    first, second = (json.loads((tmp_path / rank).read_text()) for rank in "01")
    expected = {"RANK": "1", "WORLD_SIZE": "2", "argv": [end, "0.5"], "path": str(tmp_path)}
    if local_mode:
        expected |= {"LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "2", "GROUP_RANK": "0"}
    else:
        expected |= {"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1", "GROUP_RANK": "1"}
        expected |= {"NODE_RANK": "1", "CUDA_VISIBLE_DEVICES": "0" if ON_GPU else ""}
    expected |= {name: first[name] for name in ("MASTER_ADDR", "MASTER_PORT")}
    assert {name: second[name] for name in expected} == expected
    assert "[rank 0] last words of 0" in capfd.readouterr().err


def test_a_script_that_fails_is_the_error(spark, tmp_path):
    script = tmp_path / "train.py"
    script.write_text("import os, sys\nsys.exit(3 * int(os.environ['RANK']))")

    with pytest.raises(
        PythonRankException, match=r'(?s)^On rank 1:.*train.py", line 2.*SystemExit: 3'
    ):
        TorchDistributor(2, use_gpu=False).run(script)
    with pytest.raises(PythonRankException, match=r"No such file or directory: 'missing\.py'"):
        on_cluster().run("missing.py")


def test_ranks_get_balanced_shards_and_a_later_run_their_checkpoints(spark, tmp_path):
    def train(factor, *, offset):
        job = get_context()
        trainings.start()
        total = torch.tensor(job.shard.to_numpy("id").sum() * factor + offset, device=job.device)
        dist.all_reduce(total)
        restored = job.restore()
        job.report(0, total=total)
        job.checkpoint(total + job.rank)
        if restored is not None:
            # It ends without an error, with garbage.
            dist.all_reduce(torch.ones(1, device=DEVICE).to([torch.int32, torch.float32][job.rank]))
            trainings.note(
                tmp_path, f"restored-{job.rank}", (restored.item(), restored.device.type)
            )
            job.checkpoint("garbage")
        counts = job.row_counts, job.validation_row_counts, job.validation.row_count
        return total, counts, job.size, job.attempt

    rows, validation = spark.range(0, 101, 1, 1), spark.range(10)
    distributor = on_cluster().with_data(rows, validation).checkpoint_dir(tmp_path / "saved")

    total, (counts, *validation_counts), size, attempt = distributor.run(train, 2, offset=1)
    with pytest.raises(CollectiveMismatchException, match=r"\(1 int32\), .*\(1 float32\)"):
        distributor.run(train, 0, offset=7)

    assert (total.item(), total.device.type, size, attempt) == (2 * 5050 + 2, DEVICE, 2, 0)
    assert (sorted(counts), validation_counts) == ([50, 51], [(5, 5), 5])
    assert (tmp_path / "restored-1").read_text() == str((2 * 5050 + 3, DEVICE))
    assert distributor.run(lambda: get_context().restore()).item() == 14


@pytest.mark.classic
def test_local_mode_supervises_its_processes_and_returns_rank_0s_value(spark, tmp_path):
    def train(differs):
        trainings.note_start(tmp_path)
        dist.init_process_group("gloo")
        total = torch.ones(1)
        dist.all_reduce(total)
        if differs and dist.get_rank() == 0:
            dist.broadcast(total, 0)
        return total.item(), dist.get_rank(), get_context().shard

    distributor = TorchDistributor(2, use_gpu=False)

    assert distributor.run(train, False) == (2, 0, None)
    with pytest.raises(CollectiveMismatchException, match=r"returned without operation 2 of the"):
        distributor.run(train, True)
    assert not any(support.is_running(int(each.read_text())) for each in tmp_path.iterdir())


@pytest.mark.gpu
@pytest.mark.classic
def test_local_mode_trains_on_the_drivers_gpu(spark):
    def train():
        dist.init_process_group("nccl")
        total = torch.full((1,), 3.0, device=get_context().device)
        dist.all_reduce(total)
        dist.destroy_process_group()
        return total.item(), total.device.type

    assert TorchDistributor(1).run(train) == (3, "cuda")


def test_the_default_group_is_watched_as_a_device_mesh_makes_it(spark):
    def train():
        if os.environ["RANK"] == "0":
            from torch.distributed.device_mesh import init_device_mesh

            init_device_mesh(DEVICE, (2,))

    with pytest.raises(CollectiveMismatchException, match=r"rank 1 .* returned.* init_process_gr"):
        on_cluster().run(train)


@pytest.mark.classic
def test_torchs_calls_count_in_the_drivers_metrics(spark):
    def train():
        trainings.start()
        for _ in range(50):
            dist.all_reduce(torch.ones(1000, device=DEVICE))

    def count(name):
        metrics = spark._jvm.org.apache.spark.SparkEnv.get().metricsSystem()
        source = metrics.getSourcesByName("plugin.io.sparkcollectives.CollectivesPlugin").head()
        return source.metricRegistry().counter(name).getCount()

    operations, moved = count("operations"), count("bytes")
    on_cluster().run(train)

    assert 2 * 50 <= count("operations") - operations < 2 * 60
    assert 2 * 50 * 4000 <= count("bytes") - moved < 2 * 51 * 4000


def test_tasks_are_refused_under_ssl_unless_that_is_waived(spark, monkeypatch):
    settings = {"spark.ssl.enabled": "true"}
    monkeypatch.setattr(TorchDistributor, "_setting", lambda self, key: settings.get(key, ""))
    distributor = TorchDistributor(1, local_mode=False, use_gpu=False)

    with pytest.raises(RuntimeError, match=r"unencrypted.* pytorch.spark.distributor.ignoreSsl"):
        distributor.run(int, "7")
    settings["pytorch.spark.distributor.ignoreSsl"] = "true"
    assert distributor.run(int, "7") == 7


def test_bad_arguments_are_refused_before_anything_runs(spark):
    local = TorchDistributor(use_gpu=False)
    for call, error, message in [
        (lambda: TorchDistributor(0), ValueError, "positive integer"),
        (lambda: TorchDistributor(None), ValueError, "None with local_mode=False"),
        (lambda: local.with_data(spark.range(1)), ValueError, "Pass local_mode=False"),
        (lambda: local.checkpoint_dir("/x"), ValueError, "Pass local_mode=False"),
        (lambda: local.timeout(0), ValueError, "must be positive"),
        (lambda: local.run("train.py", rate=1), ValueError, "no keyword arguments"),
        (lambda: local.run(3), TypeError, "a function or a script's path, not a int"),
        (lambda: local.run(print, threading.Lock()), TypeError, "cannot be sent to the ranks"),
        (get_context, RuntimeError, "works only in the function or script"),
    ]:
        with pytest.raises(error, match=message):
            call()
    if not ON_GPU:
        with pytest.raises(RuntimeError, match="gives the executors no GPUs"):
            TorchDistributor(2, local_mode=False)
        with pytest.raises(RuntimeError, match="torch sees no GPU here"):
            TorchDistributor()


@pytest.mark.parametrize(
    ("visible", "given", "expected"),
    [
        (None, ["3"], "3"),
        ("4,5", ["5"], "5"),
        ("4,5", ["1"], "5"),
        (None, ["GPU-a", "2"], "GPU-a,2"),
    ],
)
def test_a_process_sees_the_gpus_of_its_task(monkeypatch, visible, given, expected):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    place = Placement(1, 2, 0, "host", 29500, given, {}, [])

    assert environment(Training(), place)["CUDA_VISIBLE_DEVICES"] == expected
