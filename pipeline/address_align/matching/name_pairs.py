"""How the names of two rows compare. These are the names of the name column, and not those inside an address."""

import operator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import Indel, LCSseq
from rapidfuzz.process import cpdist

from address_align.parsing.row_names import SITE_TRADES
from address_align.strings import flags, is_given

_LEAST_FOUND = 0.75  # One wrong character in four is a typo. In a shorter name it makes another: 远帆, 远航.
_LEAST_FOUND_IN_LATIN = 0.9


class NamePairs:
    """Pairs of rows (a[i], b[i]) of `places`, which both have a name."""

    def __init__(self, places: pa.Table, a: np.ndarray, b: np.ndarray) -> None:
        self.places = places
        self.a = a
        self.b = b

    def _sides(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values[self.a], values[self.b]

    def _column(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        encoded = self.places[name].combine_chunks().dictionary_encode()
        values = flags(encoded.dictionary)
        left, right = self._sides(encoded.indices.to_numpy())
        return values[left], values[right]

    def _given(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._sides(is_given(self.places[name]))

    def _lengths(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._sides(pc.utf8_length(self.places[name]).to_numpy())

    @cached_property
    def _own(self) -> tuple[np.ndarray, np.ndarray]:
        return self._column("name_own")

    @cached_property
    def _cores(self) -> tuple[np.ndarray, np.ndarray]:
        return self._column("name_core")

    @cached_property
    def _branches(self) -> tuple[np.ndarray, np.ndarray]:
        return self._column("name_branch")

    @cached_property
    def _found(self) -> np.ndarray:
        """How much of one name's own words the other name has. It is 1 for a short name: 联华 in 世纪联华."""
        own_a, own_b = self._own
        core_a, core_b = self._cores
        length_a, length_b = self._lengths("name_own")
        a_in_b = _measure(LCSseq.similarity, own_a, core_b) / length_a
        b_in_a = _measure(LCSseq.similarity, own_b, core_a) / length_b
        return np.maximum(a_in_b, b_in_a)

    @cached_property
    def likeness(self) -> np.ndarray:
        """From 0 to 1. Names that only sound equal stay below 1."""
        core_a, core_b = self._cores
        branch_a, branch_b = self._branches
        own_shared = _measure(LCSseq.normalized_similarity, *self._own)
        # A branch that is not in brackets may have stayed in the core.
        sound_alike = np.maximum(
            _measure(Indel.normalized_similarity, core_a, core_b),
            _measure(Indel.normalized_similarity, core_a + branch_a, core_b + branch_b),
        )
        written_alike = _measure(Indel.normalized_similarity, *self._column("name_written"))
        return 0.45 * self._found + 0.2 * own_shared + 0.1 * sound_alike + 0.25 * written_alike

    @cached_property
    def differ(self) -> np.ndarray:
        """They name two things, wherever those are."""
        is_latin = np.logical_and(*self._sides(flags(pc.string_is_ascii(self.places["name_own"]))))
        other_words = self._found < np.where(is_latin, _LEAST_FOUND_IN_LATIN, _LEAST_FOUND)
        other_facility = np.not_equal(*self._column("name_facilities"))
        other_kind = self._other_trade() | other_facility | self._one_is_inside()
        return other_words | self._other_start() | self._other_codes() | other_kind

    def _other_trade(self) -> np.ndarray:
        """阳光药房 and 阳光超市."""
        trades_a, trades_b = self._column("name_trades")
        return (trades_a != 0) & (trades_b != 0) & (trades_a & trades_b == 0)

    def _other_codes(self) -> np.ndarray:
        """第一幼儿园 and 第二幼儿园."""
        return np.logical_and(*self._given("name_codes")) & np.not_equal(*self._column("name_codes"))

    def _other_start(self) -> np.ndarray:
        """远帆舞蹈教学基地 and 华星舞蹈教学基地. What tells names apart comes first, and a long end can hide it."""
        starts = pc.utf8_slice_codeunits(self.places["name_own"], 0, 2)
        start_a, start_b = self._sides(starts.to_numpy())
        # A usual word may have been cut out of the middle of one's own words, so both forms are searched.
        words_a, words_b = (core + " " + own for core, own in zip(self._cores, self._own, strict=True))
        return ~_holds(words_b, start_a) & ~_holds(words_a, start_b)

    def _one_is_inside(self) -> np.ndarray:
        """万达广场 and 万达广场星巴克, or 万达影城. But 万达 may be short for 万达广场."""
        site_a, site_b = self._column("name_is_site")
        core_a, core_b = self._cores
        businesses_a, businesses_b = (trades & ~SITE_TRADES for trades in self._column("name_trades"))
        b_is_in_a = site_a & (~site_b | (businesses_b & ~businesses_a != 0)) & ~_holds(core_a, core_b)
        a_is_in_b = site_b & (~site_a | (businesses_a & ~businesses_b != 0)) & ~_holds(core_b, core_a)
        return b_is_in_a | a_is_in_b

    @property
    def are_generic(self) -> np.ndarray:
        return np.logical_or(*self._column("name_is_generic"))

    @property
    def are_sites(self) -> np.ndarray:
        return np.logical_or(*self._column("name_is_site"))

    @property
    def one_has_codes(self) -> np.ndarray:
        """翠柏花园 and 翠柏花园二期."""
        return np.logical_xor(*self._given("name_codes"))

    @cached_property
    def same_branch(self) -> np.ndarray:
        """文三店 and 文三路店, but not 文三路店 and 文二路店."""
        shorter = np.minimum(*self._lengths("name_branch"))
        return (shorter > 0) & (_measure(LCSseq.similarity, *self._branches) == shorter)

    @property
    def other_branch(self) -> np.ndarray:
        return np.logical_and(*self._given("name_branch")) & ~self.same_branch

    @property
    def is_common(self) -> np.ndarray:
        """Other places have this name too. A branch's name shows that there are more branches."""
        has_branch = np.logical_or(*self._given("name_branch"))
        return (np.logical_or(*self._column("name_is_common")) | has_branch) & ~self.same_branch & ~self.other_branch


def _holds(texts: np.ndarray, parts: np.ndarray) -> np.ndarray:
    return np.fromiter(map(operator.contains, texts, parts), bool, len(texts))


def _measure(measure: Any, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return cpdist(left, right, scorer=measure, dtype=np.float32) if len(left) else np.zeros(0, np.float32)
