"""The jobs run. Their figures are not judged here, since they are timings."""

import re


def test_the_benchmark(job, monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")  # Compiling takes minutes.
    said = job("benchmark", "--rows", 1000, "--seconds", 0.2, "--peer", "cp {input} {output}")
    assert "100.000% of rows in a full run's entities; 100.000% of untouched" in said
    assert all(
        re.search(rf"^ *{row}\b.*\d", said, re.MULTILINE)
        for row in ("parse", "the peer", "simhash", "static int8", "64")
    )


def test_simulated_nights_do_not_drift(job):
    nights = [line.split() for line in job("simulate_nights", "--nights", 3, "--window", 2).splitlines()[1:]]
    assert [(night[2], night[3], night[5]) for night in nights] == [("1.0000", "1.0000", "0")] * 3
