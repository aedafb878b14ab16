"""The jobs run. Their figures are not judged here, since they are timings."""

import re

import pytest

pytestmark = pytest.mark.slow


def test_the_benchmark(job, monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")  # Compiling takes minutes.
    sections = (
        "headline",
        "stages",
        "register",
        "nested",
        "extras",
        "parsing",
        "blockers",
        "feeding",
        "ladder",
        "serve",
    )
    said = job("benchmark", *sections, "--rows", 1000, "--seconds", 0.2, "--rounds", 1)
    assert "100.000% of rows are in a full run's entities, and 100.000% of untouched" in said
    assert all(
        re.search(rf"^ *{row}\b.*\d", said, re.MULTILINE)
        for row in (
            "parse",
            "Splink",
            "--append",
            "--upsert",
            "With --nested",
            "/lookup",
            "With names",
            "the parts alone",
            "simhash",
            "scoring",
            "static int8",
            "64",
        )
    )


def test_the_benchmark_of_sizes(job):
    said = job("benchmark", "small", "growth", "--rows", 300)
    assert re.search(r"300 rows: .* by default, which is [\d.]+ of", said)
    assert re.search(r"^ +3,000 .*times the seconds", said, re.MULTILINE | re.DOTALL)


def test_few_recipients_beside_a_phone_number_get_through(job):
    rows = [line.rsplit(maxsplit=3) for line in job("measure_recipients", "--rows", 300).splitlines()[1:]]
    shares = [(float(name[:-1]), float(phone[:-1])) for way, name, phone, _ in rows if "phone" in way]
    assert len(shares) == 5 and all(name < 10 and phone == 0 for name, phone in shares)


def test_simulated_nights_do_not_drift(job):
    nights = [line.split() for line in job("simulate_nights", "--nights", 3, "--window", 2).splitlines()[1:]]
    assert [(night[2], night[3], night[5]) for night in nights] == [("1.0000", "1.0000", "0")] * 3


def test_simulated_appends_do_not_drift(job):
    nights = [line.split() for line in job("simulate_nights", "--nights", 3, "--append").splitlines()[1:]]
    assert [(night[1], night[2], night[5]) for night in nights[-1:]] == [("2000", "1.0000", "0")]
