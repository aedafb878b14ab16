"""Two Ray nodes on loopback, and an S3 server there."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def rehearse(code, *command):
    here = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": str(here.parents[1] / "jobs")}
    script = textwrap.dedent(code)
    subprocess.run([sys.executable, "-c", script, *command], check=True, timeout=400, cwd=here, env=environment)


def test_the_cluster_job_on_two_nodes_from_s3_to_s3(job, bucket, assert_usual, monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))  # as on a machine where Ray has never run
    said = job("cluster", "--rehearse", 2, "--input", bucket / "in/*.parquet", "--id-column", "id")
    assert "2 nodes" in said and not (tmp_path / "ray/ray_current_cluster").exists()
    assert_usual((bucket / "in.aligned").path, filesystem=bucket.filesystem)
    assert "_work" not in {entry.base_name for entry in (bucket / "in.aligned").entries()}


def test_a_node_is_lost_midway(align_command, sample_path, tmp_path, assert_usual):
    code = """
        import subprocess, sys, time
        from rehearsal import loopback_cluster
        with loopback_cluster(nodes=2) as cluster:
            run = subprocess.Popen([*sys.argv[1:], "--ray-address", cluster.address], stderr=subprocess.PIPE, text=True)
            assert any(line.startswith("collapse:") for line in run.stderr)
            time.sleep(0.5)
            cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
            assert run.poll() is None
            sys.stderr.write(run.communicate()[1])
            assert run.returncode == 0 and cluster.remaining_processes_alive()
    """
    (tmp_path / "c.toml").write_text('id_column = "id"\npartition_rows = 200')
    flags = ["--input", sample_path, "--config", tmp_path / "c.toml", "--output", tmp_path / "o"]
    rehearse(code, align_command, "run", *flags)
    assert_usual(tmp_path / "o")


def test_a_node_is_lost_while_its_actors_work(tmp_path):
    code = """
        import os, sys, time
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        from address_align.engine.runtime import ensure_ray
        from rehearsal import loopback_cluster
        from address_align.engine.steps import Tool
        from one_step import run_step
        folder = Path(sys.argv[1])

        def sign_in_and_wait_for_the_loss():
            (folder / str(os.getpid())).touch()
            while not (folder / "lost").exists():
                time.sleep(0.1)

        with loopback_cluster(nodes=2) as cluster, ThreadPoolExecutor() as pool:
            ensure_ray(cluster.address, None)
            step = pool.submit(run_step, sign_in_and_wait_for_the_loss, 12, Tool("tool", dict))
            while len(list(folder.iterdir())) < 2 and not step.done():
                time.sleep(0.1)
            assert not step.done()
            cluster.remove_node(*cluster.worker_nodes, allow_graceful=False)
            (folder / "lost").touch()
            step.result()
    """
    rehearse(code, tmp_path)


def test_gpu_nodes_need_no_cores_and_one_of_two_may_be_lost(tmp_path):
    code = """
        import os, sys, time
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        from address_align.engine.runtime import ensure_ray
        from rehearsal import loopback_cluster
        from address_align.engine.steps import GpuWork, Tool
        from one_step import run_step
        folder = Path(sys.argv[1])

        def sign_in(batch):
            (folder / str(os.getpid())).touch()

        def feed_until_the_loss(run_batches):
            while not (folder / "lost").exists():
                list(run_batches(range(20)))
            list(run_batches(range(20)))

        with loopback_cluster(nodes=1) as cluster, ThreadPoolExecutor() as pool:
            nodes = [cluster.add_node(num_cpus=0, num_gpus=1, node_ip_address="127.0.0.1") for _ in range(2)]
            ensure_ray(cluster.address, None)
            tool = Tool("tool", feed_until_the_loss, in_actors=False, on_gpu=GpuWork(lambda: sign_in, 1))
            step = pool.submit(run_step, lambda: None, 2, tool)
            while len(list(folder.iterdir())) < 2 and not step.done():
                time.sleep(0.1)
            assert not step.done()
            cluster.remove_node(nodes[0], allow_graceful=False)
            (folder / "lost").touch()
            step.result()
    """
    rehearse(code, tmp_path)


def test_ctrl_c_while_waiting_for_workers(align_command, sample_path, tmp_path):
    code = """
        import signal, subprocess, sys
        from rehearsal import loopback_cluster
        with loopback_cluster(nodes=1, head_cpus=0) as cluster:
            run = subprocess.Popen([*sys.argv[1:], "--ray-address", cluster.address], stderr=subprocess.PIPE, text=True)
            assert any("Waiting for a worker node" in line for line in run.stderr)
            run.send_signal(signal.SIGINT)
            said = run.communicate()[1]
            assert run.returncode == 1 and said.startswith("Error: Stopped by") and "Traceback" not in said, said
    """
    rehearse(code, align_command, "run", "--input", sample_path, "--output", tmp_path / "o")


def test_ray_starts_without_a_home_and_under_a_callers_sort_shuffle(tmp_path):
    code = """
        import os, sys
        os.environ["HOME"] = sys.argv[1]
        from address_align import parse
        from address_align.engine.runtime import ensure_ray
        ensure_ray(None, None)
        import ray.data
        ray.data.DataContext.get_current().shuffle_strategy = "sort_shuffle_pull_based"
        assert parse("杭州市文三路9号").number[0] == "9" and os.environ["HOME"] == sys.argv[1]
    """
    (tmp_path / "file").touch()
    rehearse(code, tmp_path / "file/home")


def test_ray_address_names_a_head_without_cpus_whose_workers_come_later(root, sample_path, tmp_path, assert_usual):
    code = """
        import os, subprocess, sys
        from rehearsal import loopback_cluster
        with loopback_cluster(nodes=1, head_cpus=0) as cluster:
            environment = os.environ | {"RAY_ADDRESS": cluster.address}
            run = subprocess.Popen(sys.argv[1:], stderr=subprocess.PIPE, text=True, env=environment)
            assert any("Waiting for a worker node" in line for line in run.stderr)
            cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1")
            sys.stderr.write(run.communicate()[1])
            assert run.returncode == 0
    """
    flags = ["--input", sample_path, "--id-column", "id", "--output", tmp_path / "o"]
    rehearse(code, sys.executable, root / "jobs/cluster.py", *flags)
    assert_usual(tmp_path / "o")


def test_an_actor_pool_grows_onto_a_node_that_joins(tmp_path):
    code = """
        import os, sys, time
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        from address_align.engine.runtime import ensure_ray
        from rehearsal import loopback_cluster
        from address_align.engine.steps import Tool
        from one_step import run_step
        folder = Path(sys.argv[1])

        def sign_in_and_wait_for_another():
            (folder / str(os.getpid())).touch()
            while len(list(folder.iterdir())) < 2:
                time.sleep(0.1)

        with loopback_cluster(nodes=1) as cluster, ThreadPoolExecutor() as pool:
            ensure_ray(cluster.address, None)
            step = pool.submit(run_step, sign_in_and_wait_for_another, 8, Tool("tool", dict))
            while not list(folder.iterdir()) and not step.done():
                time.sleep(0.1)
            cluster.add_node(num_cpus=1, node_ip_address="127.0.0.1")  # Only the main thread may.
            step.result()
    """
    rehearse(code, tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_run_says_that_it_waits_for_a_gpu(align_command, sample_path, tmp_path):
    code = """
        import os, subprocess, sys
        from address_align.engine.runtime import ensure_ray
        from rehearsal import loopback_cluster
        os.environ["CUDA_VISIBLE_DEVICES"] = "99"

        def start(*flags):
            environment = os.environ | {"RAY_ADDRESS": cluster.address}
            return subprocess.Popen([*sys.argv[1:], *flags], stderr=subprocess.PIPE, text=True, env=environment)

        with loopback_cluster(nodes=1) as cluster:
            run = start("--device", "cuda")
            assert any("Waiting for a node with a GPU" in line for line in run.stderr)
            cluster.add_node(num_cpus=1, num_gpus=1, node_ip_address="127.0.0.1")
            assert "cannot start CUDA" in run.communicate()[1]  # It tried the new node, whose GPU is not real.

            ensure_ray(cluster.address, None)
            import ray
            held = ray.util.placement_group([{"GPU": 1}])
            assert held.wait(60)
            run = start()
            assert any("other jobs hold them all" in line for line in run.stderr)
            ray.util.remove_placement_group(held)
            assert "Scoring on the CPU" in run.communicate()[1] and run.returncode == 0
    """
    rehearse(code, align_command, "run", "--input", sample_path, "--output", tmp_path / "o")


def test_s3_resumes_after_a_kill_carries_ids_and_keeps_results(align, align_command, bucket, usual):
    for file in filter(os.path.isfile, usual.path.rglob("*")):
        with (bucket / "monday" / str(file.relative_to(usual.path))).writer() as copy:
            copy.write(file.read_bytes())
    flags = ["run", "--input", str(bucket / "in"), "--id-column", "id", "--output"]
    assert "new prefix" in align(*flags, bucket / "monday").stderr
    flags += [str(bucket / "tuesday"), "--previous", str(bucket / "monday"), "--engine", "ray"]
    run = subprocess.Popen([align_command, *flags], stderr=subprocess.PIPE, text=True)
    assert any(line.startswith("block:") for line in run.stderr)
    run.send_signal(signal.SIGKILL)
    assert not (bucket / "tuesday/run.json").exists()
    done = align(*flags)
    assert done.stderr.count("resumed") == 5 and "0 pairs by model" in done.stderr
    records = pd.read_parquet((bucket / "tuesday/records").path, filesystem=bucket.filesystem)
    assert records.entity_id.tolist() == usual.records.entity_id.tolist()
