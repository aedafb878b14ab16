"""How Ray is started or joined. Each test has processes of its own."""

import ipaddress
import re
import shutil
import subprocess
import sys
import textwrap

import pytest


def python(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_local_run_keeps_to_loopback(align_command, sample_path, tmp_path):
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    trace = ["strace", "-f", "--seccomp-bpf", "-e", calls, "-s", "0", "-o", tmp_path / "trace"]
    subprocess.run(
        [*trace, align_command, "run", "--input", sample_path, "--output", tmp_path / "out"], check=True, timeout=300
    )
    written = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', (tmp_path / "trace").read_text())
    addresses = {ipaddress.ip_address(text.removeprefix("::ffff:")) for text in written}
    assert addresses and {address for address in addresses if not address.is_loopback} == set()


def test_actors_share_gpus_evenly(tmp_path):
    code = """
        import os, sys, time
        from pathlib import Path
        from address_align.flows.runtime import start_local
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        start_local(num_cpus=4, num_gpus=2)
        from address_align.flows.devices import Devices
        from address_align.flows.engine import engine
        from address_align.flows.progress import Progress
        from address_align.settings import Settings

        def sign_in(_, folder=Path(sys.argv[1])):
            (folder / f"{os.environ['CUDA_VISIBLE_DEVICES']} {os.getpid()}").touch()
            while len(list(folder.iterdir())) < 4:
                time.sleep(0.1)

        with engine(Settings(), Progress()) as on_ray:
            on_ray.run_in_actors([sign_in] * 16, dict, *Devices("cuda", "cuda", 2).pool("cuda", on_ray.workers, 4))
    """
    python(code, tmp_path)
    assert sorted(path.name[0] for path in tmp_path.iterdir()) == ["0", "0", "1", "1"]


def test_a_gpu_that_does_not_work_stops_cuda_but_not_auto():
    code = """
        import os, pyarrow as pa
        from address_align import InputError, dedupe
        from address_align.flows.runtime import start_local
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


def test_a_gpu_search_runs_in_actors_and_gives_the_usual_result(sample_path, tmp_path, assert_usual):
    code = """
        import os, sys
        from address_align.flows.runtime import start_local
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        start_local(num_gpus=1)
        from address_align import dedupe
        from address_align.flows import devices, job, pairs
        job.choose_devices = lambda *_: devices.Devices("cpu", "cuda", 1)
        pairs.gpu_resources = lambda: None  # FAISS then searches on the CPU.
        run = dedupe(sys.argv[1], output=sys.argv[2], id_column="id").run
        assert run["stages"]["block"]["candidate_pairs"] > 0
        print(devices._problem("FAISS", os.abort))
    """
    assert "FAISS crashes on the GPU" in python(code, sample_path, tmp_path).stdout
    assert_usual(tmp_path)


def test_a_batch_that_ray_kills_for_memory_ends_the_run():
    code = """
        import os, time
        os.environ["RAY_memory_usage_threshold"] = "0.001"
        from address_align.flows.runtime import start_local
        start_local(num_cpus=1)
        from address_align import AlignError
        from address_align.flows.engine import engine
        from address_align.flows.progress import Progress
        from address_align.settings import Settings

        for method, arguments in (("run", ()), ("run_in_actors", (dict, 1, 0))):
            try:
                with engine(Settings(), Progress()) as on_ray:
                    getattr(on_ray, method)([lambda *_: time.sleep(600)], *arguments)
            except AlignError as error:
                print(error)
    """
    assert python(code).stdout.count("If memory ran out") == 2
