"""The middle stages of a run: finding candidate pairs, and scoring them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from address_align.blocking.candidates import Search
from address_align.blocking.collapse import Places
from address_align.blocking.nearest import gpu_resources
from address_align.blocking.pairs import distinct_pairs, screened_pairs
from address_align.blocking.shards import SHARD_KEYS, Route
from address_align.fingerprints import code_fingerprint, fingerprint
from address_align.flows.job import Counts, Job
from address_align.flows.texts import Texts
from address_align.matching.places import COMPARED
from address_align.scoring.decision import MEMORY, Scorer
from address_align.scoring.model import Model
from address_align.scoring.screen import Screen, input_hashes
from address_align.tables.location import Location
from address_align.tables.shuffle import Files, hash_range
from address_align.tables.state import Previous

SCORES = "scores"


def _search(number: int, routed: Files, search: Search, screen: Screen, found: Files, gpu: Any = None) -> int:
    pairs = screened_pairs(routed.collect(number), search, screen, gpu)
    hashes = input_hashes(pairs)  # Pairs that look the same to the model reach one actor.
    found.scatter(number, pairs.append_column("input_hash", [hashes]), hash_range(hashes, found.count), found.count)
    return len(pairs)


def block(
    job: Job, texts: Texts, spread: np.ndarray, plan: Callable[[pa.Table], list[Route]], by_tails: bool = False
) -> Files:
    """`plan` routes texts by their SHARD_KEYS."""
    search = Search(job.settings.blocker, job.settings.neighbours, by_tails)

    def build(folder: Location) -> Counts:
        routes = plan(texts.files.collect(columns=SHARD_KEYS))
        copies = Route(*map(np.concatenate, zip(*routes, strict=True)))
        routed = job.scratch("routed")
        extra = copies._asdict() | {"spread": spread[copies.text_number]}
        partition = copies.shard % job.partitions
        job.engine.run(texts.send(routed, copies.text_number, partition, ["tail_hash", *COMPARED], **extra))
        found = job.files(folder, "found")
        tasks = [partial(_search, number, routed, search, job.screen, found) for number in range(job.partitions)]
        # A task's worker would outlive the stage, and keep its share of the GPU's memory.
        on_gpu = job.devices.faiss == "cuda"
        pairs = job.run_in_actors(tasks, gpu_resources, "cuda") if on_gpu else job.engine.run(tasks)
        routed.folder.remove()
        return {"candidate_pairs": pairs}

    return job.files(job.stage("block", 2, build), "found")


def score_key(model: Model) -> str:
    return fingerprint(code_fingerprint(), model.fingerprint)


def _score(number: int, found: Files, earlier: Files | None, scored: Files, scores: Files, scorer: Scorer) -> None:
    memory = earlier.read_range(number, found.count) if earlier else MEMORY.empty_table()
    pairs, memory = scorer.with_memory(distinct_pairs(found.collect(number)), memory)
    scored.write(number, pairs)
    scores.write(number, memory)


def score(job: Job, found: Files, previous: Previous | None = None) -> tuple[Files, Files]:
    """The scored pairs, and the model's answers for the next run."""
    earlier = previous.reusable(SCORES, score_key(job.model)) if previous else None

    def build(folder: Location) -> Counts:
        scored, scores = job.files(folder, "scored"), job.files(folder, SCORES)
        job.run_scorers(partial(_score, number, found, earlier, scored, scores) for number in range(job.partitions))
        origins = scored.collect(columns=["by_model", "reused"])
        by_model, reused = (int(column.to_numpy().sum()) for column in origins.columns)
        return {"pairs_by_rule": len(origins) - by_model - reused, "pairs_by_model": by_model, "pairs_reused": reused}

    folder = job.stage("score", 1, build)
    return job.files(folder, "scored"), job.files(folder, SCORES)


@dataclass(frozen=True)
class Edges:
    """The scored pairs between places. `b` is -1 where that side is the address of a vacant id."""

    files: Files
    file_sizes: list[int]
    a: np.ndarray
    b: np.ndarray
    text_b: np.ndarray
    score: np.ndarray
    rule: np.ndarray

    @classmethod
    def of(cls, scored: Files, texts: Texts, places: Places) -> "Edges":
        tables = [scored.read(number, ["a", "b", "score", "rule"]) for number in range(scored.count)]
        a, b, score, rule = (column.to_numpy() for column in pa.concat_tables(tables).columns)
        place = np.full(len(texts.facts), -1)
        place[places.text] = np.arange(len(places.text))
        return cls(scored, list(map(len, tables)), place[a], place[b], b, score, rule)
