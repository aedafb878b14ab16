"""The estimates of a spot check, from the file of its rulings."""

from address_align.errors import InputError
from address_align.inputs.labels import label_of
from address_align.inputs.source import Source
from address_align.report.spot_check import SAMPLES, Estimate

_MARKS = ["sample", "sample_of"]


def is_spot_check(source: Source) -> bool:
    return set(_MARKS) <= set(source.schema.names)


def estimates_of(source: Source) -> dict[str, Estimate]:
    """For each sample that has rulings. Other rulings were not drawn at random, so they do not count."""
    column = next((name for name in ("relation", "label") if name in source.schema.names), None)
    if column is None:
        raise InputError(f"{source.name} has no rulings. Add a column `relation` that says same or different.")
    rows = source.read([*_MARKS, column]).drop_null().to_pandas()
    estimates = {}
    for sample in SAMPLES:
        own = rows[rows["sample"] == sample]
        labels = list(map(label_of, own[column]))
        if None in labels:
            raise InputError(f"{own[column].iloc[labels.index(None)]!r} is no ruling. Write same or different.")
        sizes = set(own.sample_of.astype(str).str.removesuffix(".0"))
        if len(sizes) > 1 or not all(map(str.isdecimal, sizes)):
            raise InputError(f"The {sample} of {source.name} are not from one result. Give one saved file.")
        if labels:
            estimates[sample] = Estimate.of(filter(None, labels), int(sizes.pop()))
    if not estimates:
        raise InputError(f"No pair of the samples in {source.name} is ruled on. Fill in its column {column!r}.")
    return estimates
