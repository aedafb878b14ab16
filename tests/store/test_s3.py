"""S3, and the stores that speak most of its protocol."""

import pickle
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from deltalake import write_deltalake
from moto.server import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from address_align import AlignError, InputError, Result, dedupe
from address_align.inputs.files import from_path
from address_align.location import Location
from address_align.s3 import read_versioned, store_of, write_if_unchanged
from address_align.settings import Settings
from address_align.store.earlier_formats import ids_of_format_1
from address_align.store.workspace import workspace


def why_a_strict_store_refuses(request):
    """All that Aliyun OSS, Tencent COS or Huawei OBS is reported to refuse."""
    if not request.host.startswith("orders."):
        return 403, "SecondLevelDomainForbidden"
    if "x-amz-trailer" in request.headers or "aws-chunked" in request.headers.get("content-encoding", ""):
        return 400, "InvalidArgument"
    if "delete" in request.args and "content-md5" not in request.headers:
        return 400, "MissingArgument"
    if request.method == "PUT" and ("if-match" in request.headers or "if-none-match" in request.headers):
        return 400, "NotImplemented"
    return None


@pytest.fixture
def strict_store(use_s3, monkeypatch):
    """Its bucket is `orders`. Yields the codes of the requests that it has refused."""
    moto = create_backend_app("s3")
    refused = []

    def app(environ, start_response):
        if refusal := why_a_strict_store_refuses(Request(environ)):
            refused.append(refusal[1])
            Request(environ).get_data()
            return Response(f"<Error><Code>{refusal[1]}</Code></Error>", refusal[0])(environ, start_response)
        return moto(environ, start_response)

    # Arrow's client knows that any name under localhost is loopback. Python would ask a name server.
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *others, **named: resolve("127.0.0.1", *others, **named))
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    moto.test_client().put("/", base_url="http://orders.localhost")
    use_s3(f"http://localhost:{server.server_port}")
    yield refused
    server.shutdown()


def test_two_nights_on_a_strict_store(strict_store, monkeypatch, sample):
    with pytest.raises(InputError, match="ALIGN_S3_ADDRESSING"):
        dedupe("s3://orders/in.parquet")
    strict_store.clear()
    monkeypatch.setenv("ALIGN_S3_ADDRESSING", "virtual")
    bucket = Location.of("s3://orders")
    sample[:50].to_parquet("orders/in.parquet", filesystem=bucket.filesystem)
    monday = dedupe("s3://orders/in.parquet", output="s3://orders/monday").records
    tuesday = dedupe("s3://orders/in.parquet", output="s3://orders/tuesday", previous="s3://orders/monday")
    assert tuesday.records.equals(monday) and not (bucket / "tuesday/_work").exists()
    (bucket / "monday").remove()
    assert {entry.base_name for entry in bucket.entries()} == {"in.parquet", "tuesday"}
    assert set(strict_store) == {"NotImplemented"}  # The lock tries a conditional write first.


@pytest.mark.parametrize(
    ("endpoint", "is_virtual"),
    [
        ("https://oss-cn-hangzhou.aliyuncs.com", True),
        ("cos.ap-guangzhou.myqcloud.com", True),
        ("https://obs.cn-north-4.myhuaweicloud.com:443", True),
        ("http://127.0.0.1:9000", False),
    ],
)
def test_the_endpoint_says_where_the_bucket_goes(use_s3, endpoint, is_virtual):
    use_s3(endpoint)
    assert store_of("orders").is_virtual == is_virtual  # This makes no client and no request.


def test_of_two_runs_that_saw_the_same_lock_only_one_gets_it(bucket):
    lock = (bucket.store, (bucket / "lock").path)
    for round_ in range(2):
        seen = read_versioned(*lock)
        assert [write_if_unchanged(*lock, f"{name} {round_}", seen.tag) for name in "ab"] == [True, False]


def test_a_delta_table_on_s3(bucket):
    options = bucket.store.delta_options(bucket.path)
    for address in ("杭州市文三路9号", "南京市珠江路1号"):
        table = pd.DataFrame({"address": [address]})
        write_deltalake(str(bucket / "delta"), table, mode="overwrite", storage_options=options)
    assert from_path(str(bucket / "delta"), Settings()).read(["address"]).to_pylist() == [{"address": address}]


@pytest.mark.slow
def test_the_nightly_job_appends_on_s3_and_an_address_is_forgotten_there(job, bucket, sample, tmp_path):
    for day in (1, 2):
        sample[:20].assign(id=range(20 * day, 20 * day + 20)).to_parquet(tmp_path / "day.parquet")
        flags = ["--input", tmp_path / "day.parquet", "--id-column", "id", "--append"]
        job("nightly", "--root", bucket / "nights", "--night", f"2026-01-0{day}", "--keep", 1, *flags)
    result = Result(str(bucket / "nights/2026-01-02"))
    assert len(result.records) == 20 and result.entities["size"].sum() == 40
    assert len(pd.read_parquet((bucket / "nights/2026-01-02/earlier_records").path, filesystem=bucket.filesystem)) == 20

    first = result.records[result.records.address_status == "ok"].iloc[0]
    assert result.lookup(first.address).entity_id[0] == first.entity_id
    with pytest.raises(InputError, match="new prefix"):
        result.forget(first.address)
    removal = result.forget(first.address, output=str(bucket / "less"))
    assert Result(removal.path).entities["size"].sum() == 40 - first.entity_size


def test_a_second_run_on_one_prefix_is_refused(bucket):
    with workspace(bucket / "out", inside=True) as first:
        with pytest.raises(AlignError, match="Another run"), workspace(bucket / "out", inside=True):
            pass
        first.confirm_lock()


def test_emr_folder_markers_are_no_data(bucket):
    (bucket / "in/day=1_$folder$").write_text("")
    assert from_path(str(bucket / "in"), Settings()).rows == 2000


@pytest.mark.parametrize(("status", "kind", "tries"), [(503, AlignError, 6), (403, InputError, 1)])
@pytest.mark.slow
def test_a_failing_store_is_retried_and_never_taken_for_damaged_ids(bucket, monkeypatch, status, kind, tries):
    asked = []

    class Failing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Failing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        on_a_worker = pickle.loads(pickle.dumps(Location.of(f"{bucket}/monday")))
        with pytest.raises(AlignError) as raised:
            ids_of_format_1(on_a_worker)
        server.shutdown()
    assert (raised.type, len(asked)) == (kind, tries) and "--fresh" not in str(raised.value)


@pytest.mark.slow
def test_a_store_may_be_silent_for_some_seconds(use_s3):
    asked = []

    class Slow(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            time.sleep(5)
            self.send_response(200)
            self.send_header("content-length", "1")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        use_s3(f"http://127.0.0.1:{server.server_port}")
        assert Location.of("s3://orders/in.parquet").is_file() and len(asked) == 1
        server.shutdown()
