"""How Ray is started or joined. Each test has processes of its own."""

import ipaddress
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def python(code, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, cwd=Path(__file__).parent)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_local_run_keeps_to_loopback(align_command, sample_path, tmp_path):
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    trace = ["strace", "-f", "--seccomp-bpf", "-e", calls, "-s", "0", "-o", tmp_path / "trace"]
    flags = ["--input", sample_path, "--output", tmp_path / "out", "--engine", "ray"]
    subprocess.run([*trace, align_command, "run", *flags], check=True, timeout=300)
    written = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text())
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for text in written}
    assert addresses and {address for address in addresses if not address.is_loopback} == set()


def test_gpu_actors_take_the_free_gpus_and_give_them_back():
    code = """
        import os, time
        from address_align.engine.runtime import start_local
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        start_local(num_cpus=1, num_gpus=3)
        import ray
        from address_align.engine.gpu_actors import gpu_actors
        from address_align.engine.steps import GpuWork

        def start():
            return lambda batch: (batch, os.environ["CUDA_VISIBLE_DEVICES"], os.getpid())

        held_by_another_job = ray.util.placement_group([{"GPU": 1}])
        assert held_by_another_job.wait(60)
        with gpu_actors(GpuWork(start, actors_per_gpu=2)) as run_batches:
            batches, gpus, actors = zip(*run_batches(range(200)))
        assert batches == tuple(range(200))
        print(len(set(gpus)), len(set(actors)))
        while ray.available_resources().get("GPU") != 2:
            time.sleep(0.1)
    """
    assert python(code).stdout.split() == ["2", "4"]


def test_a_gpu_that_does_not_work_stops_cuda_but_not_auto():
    code = """
        import os, pyarrow as pa
        from address_align import InputError, dedupe
        from address_align.engine.runtime import start_local
        os.environ["CUDA_VISIBLE_DEVICES"] = "99"
        start_local(num_gpus=1)
        table = pa.table({"address": ["杭州市文三路9号", "杭州市文三路9号翠柏花园"]})
        print(dedupe(table).run["device"])
        try:
            dedupe(table, device="cuda")
        except InputError as error:
            print(error)
    """
    done = python(code)
    assert "{'scoring': 'cpu', 'faiss': 'cpu', 'gpus': 1}" in done.stdout and "Scoring on the CPU" in done.stderr
    assert "cannot start CUDA" in done.stdout


def test_the_gpu_path_gives_the_usual_result_with_a_cpu_in_its_actors(sample_path, tmp_path, assert_usual):
    code = """
        import os, sys
        from dataclasses import replace
        from pathlib import Path
        from address_align.engine.runtime import start_local
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        start_local(num_gpus=1)
        from address_align import dedupe
        from address_align.engine import devices, gpus, job
        from address_align.stages.blocking.nearest import search_on_cpu

        def noted(name, start, folder=Path(sys.argv[2])):
            def start_and_note(*arguments):
                (folder / f"{name} on GPU {os.environ['CUDA_VISIBLE_DEVICES']}").touch()
                return start(*arguments)
            return start_and_note

        gpus.choose_devices = lambda *_: devices.Devices("cuda", "cuda", 1)
        job.runtime_on = lambda *given: replace(devices.runtime_on(*given), device="cpu")
        job.start_tagger = noted("tagger", job.start_tagger)
        job.Network = noted("scorer", job.Network)
        job.start_gpu_search = noted("search", lambda: search_on_cpu)
        dedupe(sys.argv[1], output=sys.argv[2] + "/result", id_column="id", actors_per_gpu=1)
        print(gpus._problem("FAISS", os.abort, 1))
    """
    assert "FAISS crashes on the GPU" in python(code, sample_path, tmp_path).stdout
    # The sample has no search that is large enough for a GPU.
    assert sorted(path.name for path in tmp_path.glob("* on GPU *")) == ["scorer on GPU 0", "tagger on GPU 0"]
    assert_usual(tmp_path / "result")


def test_a_batch_that_ray_kills_for_memory_ends_the_run():
    code = """
        import os, time
        os.environ["RAY_memory_usage_threshold"] = "0.001"
        from address_align.engine.runtime import start_local
        start_local(num_cpus=1)
        from address_align import AlignError
        from address_align.engine.steps import Tool
        from one_step import run_step

        for tool in (None, Tool("tool", dict)):
            try:
                run_step(lambda: time.sleep(600), 1, tool)
            except AlignError as error:
                print(error)
    """
    assert python(code).stdout.count("If memory ran out") == 2


def test_rays_temporary_folder_is_for_the_owner_alone():
    code = """
        from pathlib import Path
        from address_align.engine.runtime import start_local
        start_local()
        import ray
        session = Path(ray._private.worker._global_node.get_session_dir_path())
        print(*(oct(folder.stat().st_mode & 0o777) for folder in session.parents if folder.name.startswith("align-")))
    """
    assert python(code).stdout.split() == ["0o700"]
