import os
import signal
import subprocess
import sys
import uuid
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

from address_align import cli, dedupe
from address_align.engine.runtime import is_running
from address_align.location import Location
from address_align.matching.model import Model
from address_align.parsing.schema import GRANULARITIES, STATUSES

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def no_ray_left_running():
    """A Ray that is running would take over the later modules' small tables."""
    yield
    if is_running():
        sys.modules["ray"].shutdown()


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def sample_path():
    return ROOT / "data/samples/addresses.parquet"


@pytest.fixture
def sample(sample_path):
    return pd.read_parquet(sample_path)


@pytest.fixture(scope="session")
def cases():
    """Invented, model-labelled pairs, each with one kind of difference."""
    return pd.read_csv(ROOT / "tests/cases.tsv", sep="\t")


@pytest.fixture(scope="session")
def model():
    return Model.load()


@pytest.fixture(scope="session")
def read(model):
    """Parses one address, and gives its columns."""

    def parse(text, level="door"):
        (row,) = model.parser([text], level).table.to_pylist()
        return row | {"status": STATUSES[row["status"]], "granularity": GRANULARITIES[row["granularity"]]}

    return parse


@pytest.fixture(scope="session")
def align_command():
    return str(Path(sys.executable).with_name("align"))


@pytest.fixture
def align(tmp_path, capfd):
    """Runs the command line in this process, in a scratch folder."""

    def run(*arguments):
        arguments = list(map(str, arguments))
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        capfd.readouterr()
        try:
            with chdir(tmp_path), pytest.raises(SystemExit) as end:
                cli.main(arguments)
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        return subprocess.CompletedProcess(arguments, end.value.code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def job():
    """Runs a script of jobs/, which must succeed, and gives what it printed."""

    def run(name, *arguments):
        command = [sys.executable, ROOT / f"jobs/{name}.py", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def pair_quality():
    """Precision and recall over the pairs of rows that share a label."""

    def pairs(*labels):
        sizes = pd.DataFrame(dict(enumerate(map(list, labels)))).value_counts()
        return (sizes * (sizes - 1)).sum()

    return lambda truth, found: (pairs(truth, found) / pairs(found), pairs(truth, found) / pairs(truth))


@pytest.fixture(scope="session")
def in_order():
    return lambda table: table.sort_values(list(table.columns), ignore_index=True)


@pytest.fixture(scope="session")
def usual(sample_path, tmp_path_factory):
    """The sample's result from one uninterrupted run in this process."""
    return dedupe(sample_path, output=tmp_path_factory.mktemp("usual"), id_column="id", engine="local")


@pytest.fixture(scope="session")
def assert_usual(usual, in_order):
    def check(folder, **options):
        for name in ("records", "entities", "pairs", "changes", "aliases"):
            found = pd.read_parquet(f"{folder}/{name}", **options)
            pd.testing.assert_frame_equal(in_order(found), in_order(getattr(usual, name)))

    return check


@pytest.fixture(scope="session")
def s3_server():
    """moto's server, unless ALIGN_TEST_S3 names a real one on this machine. Its key and secret must be `testtest`."""
    if "ALIGN_TEST_S3" in os.environ:
        yield os.environ["ALIGN_TEST_S3"]
        return
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def use_s3(monkeypatch):
    """With keys and a region, no client asks a cloud's metadata service for them."""

    def use(endpoint):
        keys = {"AWS_ACCESS_KEY_ID": "testtest", "AWS_SECRET_ACCESS_KEY": "testtest", "AWS_REGION": "us-east-1"}
        for name, value in (keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)

    return use


@pytest.fixture
def bucket(s3_server, use_s3, sample_path):
    import boto3

    use_s3(s3_server)
    client = boto3.client("s3", region_name="us-east-1")
    name = uuid.uuid4().hex
    client.create_bucket(Bucket=name)
    client.put_object(Bucket=name, Key="in/订单.parquet", Body=sample_path.read_bytes())
    return Location.of(f"s3://{name}")
