"""A real `align serve` on loopback."""

import json
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pandas as pd
import psutil
import pytest

from address_align import compare, dedupe

PAIR = {"addr1": "杭州市文三路369号翠柏花园", "addr2": "杭州西湖文三路翠柏花园小区"}


@contextmanager
def serving(align_command, folder, config, lines_logged=0):
    (folder / "c.toml").write_text(f"serve_workers = 1\n{config}")
    command = [align_command, "serve", "--port", "0", "--config", folder / "c.toml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().split()[-1], timeout=60, trust_env=False) as client:
                yield client, server
        finally:
            server.terminate()
        # No request is logged, so no address is.
        assert (len(server.stdout.read().splitlines()), server.wait()) == (lines_logged, 0)


@pytest.fixture(scope="module")
def client(align_command, tmp_path_factory):
    with serving(align_command, tmp_path_factory.mktemp("serve"), 'level = "building"') as (client, _):
        yield client


def metric(client, name):
    return float(next(line for line in client.get("/metrics").text.splitlines() if line.startswith(name)).split()[-1])


def wait_for_queue(client, pairs):
    while metric(client, "align_queued_pairs") < pairs:
        time.sleep(0.01)


def test_synonyms_are_served(align_command, tmp_path):
    (tmp_path / "synonyms.csv").write_text("name,same_as\n翠柏花园,云栖雅苑\n", encoding="utf-8")
    with serving(align_command, tmp_path, f'synonyms = "{tmp_path}/synonyms.csv"') as (client, _):
        answer = client.post("/similarity", json={"addr1": "杭州翠柏花园3栋", "addr2": "杭州云栖雅苑3栋"})
        assert answer.json()["score"] == 1


def test_concurrent_requests_are_batched_and_answered_as_compare_does(client, cases):
    pairs = [{"addr1": a, "addr2": b} for a, b in zip(cases.a, cases.b, strict=True)]
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda pair: client.post("/similarity", json=pair).json(), pairs))
    alone = [compare(*pair.values(), level="building") for pair in pairs]
    scores = pytest.approx([c.score for c in alone], abs=1.1e-4)
    assert ([a["score"] for a in answers], [a["relation"] for a in answers]) == (scores, [c.relation for c in alone])
    assert set(answers[0]) == {"score", "relation", "time_ms"}
    assert metric(client, "align_batch_pairs_count") < metric(client, "align_batch_pairs_sum")
    many = client.post("/similarity/batch", json={"pairs": pairs}).json()["results"]
    assert [result["score"] for result in many] == scores


def test_the_cache_is_on_normalised_text(client):
    first, hits = client.post("/similarity", json=PAIR).json(), metric(client, "align_cache_hits_total")
    again = client.post("/similarity", json={"addr1": PAIR["addr2"], "addr2": "杭州市文三路３６９號翠柏花園"})
    assert (again.json()["score"], metric(client, "align_cache_hits_total")) == (first["score"], hits + 1)


def test_it_is_healthy_on_loopback(client):
    health = client.get("/health").json()
    assert (client.base_url.host, health["status"], health["level"]) == ("127.0.0.1", "ok", "building")
    assert {"model", "threshold"} <= set(health)


def test_requests_are_counted_and_timed(client):
    names = ('align_requests_total{status="200"}', "align_request_seconds_count")
    before = [metric(client, name) for name in names]
    client.post("/similarity", json=PAIR)
    assert [metric(client, name) - 1 for name in names] == before


@pytest.mark.parametrize(
    ("route", "sent", "status", "cause"),
    [
        ("", {"content": b"{"}, 422, "Invalid JSON"),
        ("", {"content": '{"addr1": "杭州", "addr2": ""}'.encode("gbk")}, 422, "Invalid JSON"),
        ("", {"content": b'{"addr1": "\\ud800", "addr2": ""}'}, 422, "Invalid JSON"),
        ("", {"content": b'{"x":' + b"[" * 100_000}, 422, "recursion limit"),
        ("", {"json": {"addr1": "甲"}}, 422, "addr2: Field required"),
        ("", {"json": PAIR | {"addr1": 5}}, 422, "addr1: Input should be a valid string"),
        ("", {"json": PAIR | {"addr1": "路" * 301}}, 422, "at most 300 characters"),
        ("/batch", {"json": {"pairs": [PAIR] * 1001}}, 422, "at most 1000 items"),
        ("/batch", {"content": bytes(5 << 20)}, 413, "4 MiB"),
        ("/batch", {"content": [bytes(1 << 20)] * 5}, 413, "4 MiB"),
    ],
)
def test_bad_requests_name_their_cause(client, route, sent, status, cause):
    answer = client.post(f"/similarity{route}", **sent)
    assert answer.status_code == status and cause in answer.json()["detail"]


def test_a_full_queue_a_lost_worker_and_sigterm(align_command, tmp_path):
    with (
        serving(align_command, tmp_path, "cache_pairs = 0\nqueue_pairs = 1000") as (client, server),
        ThreadPoolExecutor() as pool,
    ):

        def worker():
            return psutil.Process(server.pid).children()[0]

        def send(count):
            return client.post("/similarity/batch", json={"pairs": [PAIR] * count})

        worker().suspend()
        lost = pool.submit(send, 70)
        wait_for_queue(client, 6)
        worker().kill()
        assert [lost.result().status_code, send(1).status_code] == [503, 200]
        idle = worker()
        idle.kill()
        idle.wait(30)
        assert send(1).status_code == 200
        worker().suspend()
        waiting = pool.submit(send, 1000)
        wait_for_queue(client, 900)
        refused = send(100)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        for number in (signal.SIGTERM, signal.SIGINT):
            server.send_signal(number)
            time.sleep(0.3)
        worker().resume()
        assert len(waiting.result().json()["results"]) == 1000
        server.wait(30)


@pytest.mark.slow
def test_a_hung_worker_fails_health_and_its_request_and_is_replaced(align_command, tmp_path):
    with serving(align_command, tmp_path, "worker_seconds = 8") as (client, server):
        assert client.head("/health").status_code == 200
        psutil.Process(server.pid).children()[0].suspend()
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(client.post, "/similarity", json=PAIR)
            while not metric(client, "align_batch_pairs_count") > 1:
                time.sleep(0.01)
            assert client.get("/health").status_code == 503
        assert asked.result().status_code == 503 and "hung" in asked.result().json()["detail"]
        assert client.post("/similarity", json=PAIR).status_code == client.get("/health").status_code == 200


@pytest.mark.slow
def test_half_sent_requests_time_out_and_idle_connections_do_not(align_command, tmp_path):
    whole = b"GET /health HTTP/1.1\r\nhost: a\r\n\r\n"
    half_a_body = b"POST /similarity HTTP/1.1\r\nhost: a\r\ncontent-length: 99\r\n\r\n{"
    with serving(align_command, tmp_path, "") as (client, server), ExitStack() as stack:

        def send(content):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port), 60))
            connection.sendall(content)
            return connection

        idle = send(b"HEAD" + whole[3:])
        assert idle.recv(999).startswith(b"HTTP/1.1 200")
        for connection in (send(whole[:20]), send(half_a_body)):
            assert connection.recv(999).startswith(b"HTTP/1.1 408")
        idle.sendall(whole)  # uvicorn's own limit of five seconds has passed.
        assert idle.recv(999).startswith(b"HTTP/1.1 200")

        last = send(half_a_body)
        client.get("/health")
        server.terminate()
        assert last.recv(999).startswith(b"HTTP/1.1 408")


def test_workers_do_not_outlive_a_killed_server(align_command):
    with subprocess.Popen([align_command, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr.readline().startswith("Serving on")
        workers = psutil.Process(server.pid).children()
        server.kill()
        assert workers and server.stderr.read() == ""  # The pipe ends with the last process that holds it.


@contextmanager
def starting(align_command):
    """A server in a process group of its own, and a worker that has yet to start."""
    command = [align_command, "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as server:
        try:
            while not (workers := [p for p in psutil.Process(server.pid).children() if "-m" in p.cmdline()]):
                time.sleep(0.01)
            yield server, workers[0]
        finally:
            server.kill()


def test_ctrl_c_while_the_workers_start(align_command):
    with starting(align_command) as (server, _):
        os.killpg(server.pid, signal.SIGINT)
        assert (server.communicate(timeout=60)[1], server.returncode) == ("", 0)


def test_a_worker_that_cannot_start_is_one_line(align_command):
    with starting(align_command) as (server, worker):
        worker.kill()
        (said,) = server.communicate(timeout=60)[1].splitlines()
        assert server.returncode == 1 and "lower serve_workers" in said


def test_a_port_in_use(align):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = align("serve", "--port", taken.getsockname()[1])
    assert done.returncode == 2 and "another --host or --port" in done.stderr


def test_a_lookup_needs_a_result(client):
    answer = client.post("/lookup", json={"address": PAIR["addr1"]})
    assert answer.status_code == 404 and "--result" in answer.json()["detail"]


@pytest.mark.parametrize("folders", [("", ""), ("2026-01-01", "2026-01-02")])
def test_lookups_move_on_to_the_next_night_and_none_is_dropped(align_command, tmp_path, folders):
    home, office = "杭州市文三路369号翠柏花园3栋501室", "南京市珠江路1号珠江大厦1203室"
    monday, tuesday = (tmp_path / "nights" / name for name in folders)
    home_id = dedupe(pd.DataFrame({"address": [home]}), output=monday).records.entity_id[0]
    with serving(align_command, tmp_path, f'result = "{tmp_path}/nights"', lines_logged=1) as (client, _):

        def look_up(address):
            return client.post("/lookup", json={"address": address}).raise_for_status().json()

        def ask_until_the_office_is_known():
            for _ in range(5000):
                assert look_up("杭州文三路369号3-501")["entity_id"] == home_id
                if (answer := look_up(office))["entity_id"]:
                    break
            return answer

        assert look_up(office)["entity_id"] is None
        assert client.post("/lookup", json={"address": home, "within": ["a"]}).status_code == 422
        with ThreadPoolExecutor(2) as pool:
            asking = [pool.submit(ask_until_the_office_is_known) for _ in range(2)]
            result = dedupe(pd.DataFrame({"address": [office]}), output=tuesday, previous=monday, append=True)
        for answer in (each.result() for each in asking):
            assert (answer["entity_id"], answer["canonical_address"]) == (result.records.entity_id[0], office)


def test_an_address_is_parsed(client):
    answer = client.post("/parse", json={"address": "南京市惠山区政和大道9号 13800000000"}).json()
    assert (answer["road"], answer["room"], answer["address_issues"]) == ("政和大道", None, "division_conflict")
    assert client.post("/parse", json={"address": "长" * 301}).status_code == 422


def test_an_offer_of_http2_is_declined_and_its_body_is_kept(client):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAAQCAAAAAAIAAAAA"}
    body = json.dumps(PAIR).encode()
    for content in (body, iter([body[:9], body[9:]]), body):  # The second is sent in chunks.
        assert client.post("/similarity", content=content, headers=offer).json()["relation"] == "same"
    assert client.get("/health", headers=offer).status_code == 200


def test_lookups_come_in_batches_and_every_list_is_bounded(align_command, usual, tmp_path):
    rows = usual.records.query("address_status == 'ok'")[:300]
    with serving(align_command, tmp_path, f'result = "{usual.path}"') as (client, _):
        asked = [{"address": rows.address.iloc[0]}, *rows.address[1:], "不详"]
        answers = client.post("/lookup/batch", json={"addresses": asked}).json()["results"]
        assert [answer["entity_id"] for answer in answers] == [*rows.entity_id, None]
        assert client.post("/lookup/batch", json={"addresses": []}).json()["results"] == []
        for route, body in [
            ("/lookup", {"address": "x", "within": [[]] * 1_000_000}),
            ("/lookup", {"address": "x", "within": [1] * 1_000_000}),
            ("/lookup/batch", {"addresses": ["x"] * 1001}),
            ("/lookup/batch", {"addresses": [{}] * 1000}),
        ]:
            refused = client.post(route, json=body)
            assert refused.status_code == 422 and len(refused.content) < 1000
