"""What a register learns and unlearns when some texts come and go."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix
from address_align.register.register import Register
from address_align.stages.learning import learn, sightings
from address_align.stages.relational import is_in
from address_align.strings import Column, short_hashes


class Relearnt(NamedTuple):
    came_or_went: Column  # texts
    sightings: pa.Table  # of those that came
    taught_otherwise: Column  # texts
    lessons: pa.Table  # all that those have now
    texts_to_touch: Column  # Those, and the other halves of their ties.

    def lessons_of(self, register: Register, texts: Column) -> pa.Table:
        stored = register.fetch("lessons", "text_hash", texts.filter(~is_in(texts, self.taught_otherwise)))
        return pa.concat_tables([stored, self.lessons])


def _contents(lessons: pa.Table) -> pa.Array:
    numbers = (lessons[name].to_numpy() for name in ("text_hash", "topic", "county_code", "tie_house", "lacks_room"))
    return pa.array(mix(*numbers, *(short_hashes(lessons[name]) for name in ("county", "township", "tie_name"))))


def relearn(register: Register, removed: pa.Table, added: pa.Table, parsed: pa.Table) -> Relearnt:
    """`removed` and `added` are rows. `parsed` has the TEXTS that came with them."""
    staying = register.fetch("rows", "text_hash", removed["text_hash"], ["row_key", "text_hash"])
    staying = staying.filter(~is_in(staying["row_key"], removed["row_key"]))
    has_rows = is_in(removed["text_hash"], staying["text_hash"]) | is_in(removed["text_hash"], added["text_hash"])
    went = register.levels[0].with_stored(parsed, removed["text_hash"].filter(~has_rows))
    went = sightings(removed.filter(~has_rows), went)
    came = sightings(added, parsed)

    topics = np.append(went["topic"].to_numpy(), came["topic"].to_numpy())
    came_or_went = pa.array(np.append(went["text_hash"].to_numpy(), came["text_hash"].to_numpy()))
    before = register.fetch("sightings", "topic", topics)
    anew, _ = learn(pa.concat_tables([before.filter(~is_in(before["text_hash"], came_or_went)), came]))

    stored = register.fetch("lessons", "text_hash", np.append(before["text_hash"].to_numpy(), came_or_went))
    is_outdated = is_in(stored["topic"], pa.array(topics))
    outdated = stored.filter(is_outdated)
    differing = pa.concat_tables(
        [
            outdated.filter(~is_in(_contents(outdated), _contents(anew))),
            anew.filter(~is_in(_contents(anew), _contents(outdated))),
        ]
    )
    taught_otherwise = pc.unique(differing["text_hash"])
    lessons = pa.concat_tables([stored.filter(~is_outdated), anew])
    lessons = lessons.filter(is_in(lessons["text_hash"], taught_otherwise))

    tied = differing.filter(pc.field("tie_house") != 0)
    halves = register.ties.filter(is_in(register.ties["tie_house"], tied["tie_house"])) if len(tied) else tied
    to_touch = pa.array(np.append(taught_otherwise.to_numpy(), halves["text_hash"].to_numpy()))
    return Relearnt(came_or_went, came, taught_otherwise, lessons, to_touch)
