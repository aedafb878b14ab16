"""The whole of `align eval`: a run, its figures against the labels, and the stage that lost each missed pair."""

import tempfile
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from address_align.api import dedupe
from address_align.commands.sources import load_model
from address_align.errors import InputError
from address_align.evaluation.measures import Quality, cluster_quality, scorer_figures, split_pairs, threshold_for
from address_align.inputs.columns import AddressColumns, ColumnCheck
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.labels import read_labelled_pairs
from address_align.inputs.source import Source
from address_align.location import Location
from address_align.matching.decision import Scorer, mergeable
from address_align.matching.extras import read_names
from address_align.matching.levels import RELATIONS, SAME, allowed
from address_align.matching.rows import decide_rows
from address_align.matching.rules import RULE_NAMES, Rule
from address_align.parsing.parser import BATCH_TEXTS
from address_align.settings import EXTRA_COLUMNS, READ_BY, Settings
from address_align.store import folder

_PREFIX = "align_eval_"  # for the run's own columns
STAGES = ("blocking", "rule", "model", "clustering")
MOST_ERRORS = 20_000  # of each kind; past that, a uniform sample


@dataclass(frozen=True)
class Evaluation:
    quality: dict[str, Quality]
    scorer: dict[str, float]
    missed: int
    wrong: int
    errors: pd.DataFrame
    threshold: tuple[float, Quality] | None

    @property
    def lost(self) -> dict[str, int]:
        shares = self.errors.stage[self.errors.error == "missed"].value_counts(normalize=True)
        return {stage: round(shares.get(stage, 0) * self.missed) for stage in STAGES}

    def in_words(self, target_precision: float) -> dict[str, str]:
        lines = {"recall": f"{self.quality['pairwise'].recall:.3f} of the true pairs were merged by the whole run"}
        lines |= {name: str(quality) for name, quality in self.quality.items()}
        if self.scorer:
            lines["scorer alone"] = "  ".join(f"{name} {value:.3f}" for name, value in self.scorer.items())
        losses = ", ".join(f"{stage} {count:,}" for stage, count in self.lost.items())
        lines["missed pairs"] = f"{self.missed:,}, lost by {losses}"
        lines["wrong merges"] = f"{self.wrong:,} pairs"
        lines["threshold"] = f"none gives the scored pairs a precision of {target_precision}"
        if self.threshold:
            threshold, quality = self.threshold
            lines["threshold"] = f"{threshold:.4f} gives the scored pairs {quality}"
        return lines


class _Run:
    """Some rows deduplicated, and the means to ask about any pair of them."""

    def __init__(self, table: pa.Table, columns: AddressColumns, extras: ExtraColumns, settings: Settings) -> None:
        self.addresses = columns.addresses(table)
        self.extras = extras.read(table)
        model = load_model(settings)
        self.scorer = Scorer(model, settings.level, settings.threshold)
        self.screen = model.screen(settings.level, settings.distance_tolerance)
        with tempfile.TemporaryDirectory() as scratch:
            mine: dict[str, Any] = {
                "output": scratch + "/run",
                "address_column": columns.address,
                "column_prefix": _PREFIX,
            }
            mine |= {"id_column": None, "previous": None, "overrides": None, "output_format": None}
            mine |= {"upsert": False, "deleted_column": None, "nested": False, "source_column": None}
            result = dedupe(table, **settings.model_dump(include=READ_BY["run"]) | mine)
            self.entity = result.records[_PREFIX + "entity_id"].to_numpy()
            self.pairs = result.pairs
        self.parser = replace(model.parser, boilerplate=tuple(result.run["boilerplate"]))

    def decide(self, a: np.ndarray, b: np.ndarray) -> pd.DataFrame:
        """What the rules and the model say of these rows, whether or not the run compared them."""
        rows = np.append(a, b)
        texts = self.addresses.take(rows).to_pylist()
        decided = decide_rows(texts, self.extras.take(rows), self.parser, self.screen, self.scorer).to_pandas()
        return decided.assign(entity_a=self.entity[a], entity_b=self.entity[b])

    def as_in_pairs(self, rows: np.ndarray) -> list[tuple[str, str]]:
        """The address and the name of each row, as the `pairs` table writes them."""
        found: list[tuple[str, str]] = []
        for batch in np.array_split(rows, len(rows) // BATCH_TEXTS + 1):
            parts = self.parser(self.addresses.take(batch).to_pylist()).table
            names = read_names(self.extras["row_name"].take(batch), parts["city"], self.parser.synonyms)
            found += zip(parts["address"].to_pylist(), names.to_pylist(), strict=True)
        return found

    def errors(self, decided: pd.DataFrame) -> pd.DataFrame:
        """Pairs that the run got wrong, each with the stage to blame."""
        merged, same = decided.entity_a == decided.entity_b, decided.relation == SAME
        apart = self.pairs[self.pairs.kept_apart.notna()]
        refused = set(map(frozenset, zip(apart.entity_id_a, apart.entity_id_b, strict=True)))
        was_refused = np.array(
            [frozenset(p) in refused for p in zip(decided.entity_a, decided.entity_b, strict=True)], bool
        )
        # Where the run agrees with the pair's own verdict, the verdict is at fault.
        blame = [
            (merged == same) & decided.rule.isin([Rule.MODEL, Rule.NAME, Rule.DISTANCE]),
            merged == same,
            merged | was_refused,
        ]
        return pd.DataFrame(
            {
                "a": decided.address_a,
                "b": decided.address_b,
                "error": np.where(merged, "wrong_merge", "missed"),
                "stage": np.select(blame, ["model", "rule", "clustering"], "blocking"),
                "score": decided.score,
                "relation": np.array(RELATIONS)[decided.relation],
                "decided_by": np.array(RULE_NAMES)[decided.rule],
                "name_a": decided.name_a.where(decided.name_a != ""),
                "name_b": decided.name_b.where(decided.name_b != ""),
            }
        )


def _against_pairs(source: Source, settings: Settings) -> Evaluation:
    if any(getattr(settings, key) for key in EXTRA_COLUMNS):
        raise InputError(
            "Labelled pairs have no names, coordinates or scopes. Give a table of rows with --truth-column."
        )
    labelled = read_labelled_pairs(source, settings)
    table = pa.table({"address": pd.concat([labelled.a, labelled.b]).tolist()})
    run = _Run(table, AddressColumns(["address"], None), ExtraColumns(), settings)
    decided = run.decide(*np.arange(2 * len(labelled)).reshape(2, -1))
    true, merged = (labelled.label == "same").to_numpy(), (decided.entity_a == decided.entity_b).to_numpy()
    score = decided.score.to_numpy()
    return Evaluation(
        quality={"pairwise": Quality.of(true, merged)},
        scorer=scorer_figures(allowed(labelled.label, RELATIONS), score, decided.relation.to_numpy()),
        missed=int((true & ~merged).sum()),
        wrong=int((merged & ~true).sum()),
        errors=run.errors(decided[true != merged]),
        threshold=threshold_for(true, mergeable(decided["rule"].to_numpy(), score), settings.target_precision),
    )


def _against_truth(source: Source, column: str, settings: Settings) -> Evaluation:
    columns = AddressColumns.find(source.schema, source.rows, settings, added=[])
    check = ColumnCheck(source.schema, source.rows)
    column = check.present(column, "--truth-column")
    check.finish()
    extras = ExtraColumns.find(source.schema, source.rows, settings)
    used = list(dict.fromkeys(columns.address + extras.names))
    table = source.read(list(dict.fromkeys([*used, column])))
    truth = pd.factorize(pd.Series(list(map(repr, table[column].to_pylist()))))[0]
    known = ~table[column].is_null(nan_is_null=True).to_numpy()
    if len(set(truth[known])) in (known.sum(), 1):
        raise InputError(
            f"Column {column!r} must give some rows one value and others another. Give the rows of a place one value."
        )
    # Rows without a truth take part in the run, since they can chain and confuse, but are not judged.
    run = _Run(table.select(used).replace_schema_metadata(), columns, extras, settings)
    rows, found = np.flatnonzero(known), pd.factorize(run.entity)[0]
    *missed, missed_count = split_pairs(truth[rows], found[rows], MOST_ERRORS)
    *wrong, wrong_count = split_pairs(found[rows], truth[rows], MOST_ERRORS)
    truth_of = dict(zip(run.as_in_pairs(rows), truth[rows], strict=True))

    def truths(side: str) -> list[int | None]:
        return list(map(truth_of.get, zip(run.pairs[side], run.pairs[f"name_{side}"].fillna(""), strict=True)))

    scored = run.pairs.assign(x=truths("a"), y=truths("b")).dropna(subset=["x", "y"])
    rules = scored.decided_by.map(RULE_NAMES.index).to_numpy(int)
    return Evaluation(
        quality=dict(zip(("pairwise", "B-cubed"), cluster_quality(truth[rows], found[rows]), strict=True)),
        scorer={},
        missed=missed_count,
        wrong=wrong_count,
        errors=run.errors(run.decide(*rows[np.concatenate([missed, wrong], axis=1)])),
        threshold=threshold_for(
            (scored.x == scored.y).to_numpy(), mergeable(rules, scored.score.to_numpy()), settings.target_precision
        ),
    )


def evaluate(source: Source, settings: Settings) -> tuple[Evaluation, str]:
    """The figures, and the file of errors that was written."""
    output = Location.of(settings.output) if settings.output else folder.default_output(source.name, ".errors.parquet")
    with folder.building_file(output, source.files) as (_, fresh):
        truth = settings.truth_column
        evaluation = _against_pairs(source, settings) if truth is None else _against_truth(source, truth, settings)
        evaluation.errors.to_parquet(fresh.path, filesystem=fresh.filesystem, index=False)
    return evaluation, str(output)
