import numpy as np
import pyarrow as pa
import pytest

from address_align.location import Location
from address_align.store.checkpoints import Checkpoint
from address_align.store.parts import DamagedPart, StoredPart, hash_range, overlapping_ranges


@pytest.mark.parametrize(("then", "now"), [(1, 3), (7, 2), (4, 4), (5, 6)])
def test_a_range_is_found_again_under_another_count(then, now):
    hashes = np.append(np.random.default_rng(0).integers(-(2**63), 2**63, 2000), [-(2**63), 2**63 - 1])
    for number in range(now):
        earlier_ranges = hash_range(hashes[hash_range(hashes, now) == number], then)
        assert set(earlier_ranges) == set(overlapping_ranges(number, now, then))


def test_one_flipped_bit_is_noticed(tmp_path):
    part = StoredPart.write(Location.of(tmp_path / "t.arrow"), pa.table({"a": [1, 2], "b": ["x", "y"]}))
    assert part(["b", "a"]).to_pylist() == [{"b": "x", "a": 1}, {"b": "y", "a": 2}]
    content = bytearray((tmp_path / "t.arrow").read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / "t.arrow").write_bytes(content)
    with pytest.raises(DamagedPart):
        part(["a"])


def test_a_partition_is_finished_only_with_a_whole_marker_and_whole_files(tmp_path):
    checkpoint = Checkpoint(Location.of(tmp_path))
    receipts = [checkpoint.save(number, [pa.table({"a": [number]})], {"rows": 1}) for number in range(3)]
    next(tmp_path.glob("000001-*.done")).write_text('{"partition": 1, "pa')
    next(tmp_path.glob("000002-*.arrow")).write_bytes(b"ARROW")
    assert checkpoint.finished() == {0: receipts[0]}
