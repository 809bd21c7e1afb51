import json
import os
import signal
import socket
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

import votecast as vc

# Dask leaves sockets to the garbage collector.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    items, voters = np.divmod(rng.permutation(300 * 9), 9)
    answers = np.where(rng.random(len(items)) < 0.55, 0, rng.integers(1, 4, len(items)))
    names = [f"w{voter}" for voter in voters]
    return pl.DataFrame({"item": items, "voter": names, "answer": answers, "truth": 0 * items})


@pytest.fixture(scope="module")
def shards(rows, tmp_path_factory):
    """Every item has votes in several shards."""
    folder = tmp_path_factory.mktemp("shards")
    for number, shard in enumerate(rows.iter_slices(200)):
        shard.write_parquet(folder / f"{number}.parquet")
    return folder


@pytest.fixture(scope="module")
def cluster():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, silence_logs=60, **options) as running:
        yield running


def results(report):
    """All but the line on how the source was read."""
    found = report if isinstance(report, dict) else report.to_dict()
    return {**found, "notes": found["notes"][1:]}


def test_shards_equal_one_frame(rows, shards):
    assert results(vc.analyze(shards / "*.parquet")) == results(vc.analyze(rows))


def test_the_cluster_reads_the_shards_and_equals_one_process(cli, cluster, shards):
    before = cluster.scheduler.n_tasks
    run = cli("analyze", shards, "--scheduler", cluster.scheduler_address, "--json")
    assert json.loads(run.out) == vc.analyze(shards).to_dict()
    assert cluster.scheduler.n_tasks - before >= len(list(shards.iterdir()))


def test_a_worker_killed_in_mid_run_changes_nothing(cluster, rows, tmp_path):
    here, marker = os.getpid(), str(tmp_path / "killed")

    def die_once(partition, partition_info=None):
        if partition_info["number"] == 7 and os.getpid() != here and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    frame = dd.from_pandas(rows.to_pandas(), npartitions=14)
    with Client(cluster):
        found = vc.analyze(frame.map_partitions(die_once, meta=frame._meta))
    assert Path(marker).exists()
    assert results(found) == results(vc.analyze(rows))


def test_a_dask_dataframe_needs_no_cluster(rows):
    frame = dd.from_pandas(rows.to_pandas(), npartitions=3)
    assert results(vc.analyze(frame)) == results(vc.analyze(rows))


def test_bad_input_on_a_worker_keeps_its_message(cluster, tmp_path):
    path = tmp_path / "votes.csv"
    path.write_text("item,answer,truth,item_weight\nq,a,a,1\nr,a,a,-1\n")
    with pytest.raises(vc.VotecastError, match="line 3: the item weight is -1"):
        vc.read(path, item_weights="item_weight", scheduler=cluster.scheduler_address)


def test_an_unreachable_scheduler_is_named(cli, shards):
    with socket.socket() as unheard:  # our own port, on which nobody listens
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        run = cli("analyze", shards, "--scheduler", address)
    assert run.code == 2
    assert f"Cannot reach a Dask scheduler at {address}" in run.err


def test_notes_on_reading_come_back_from_the_workers(cluster, tmp_path):
    path = tmp_path / "votes.jsonl"
    rows = [{"item": f"q{n}", "answers": ["a", "b", "a"][:n], "truth": "a"} for n in range(4)]
    path.write_text("\n".join(map(json.dumps, rows)))
    here = vc.read(path).notes
    assert any("left out" in note.lower() for note in here)
    assert vc.read(path, scheduler=cluster.scheduler_address).notes == here
