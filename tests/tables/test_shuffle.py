import numpy as np
import pyarrow as pa
import pytest

from address_align.tables.location import Location
from address_align.tables.shuffle import Files, hash_range


@pytest.mark.parametrize(("then", "now"), [(1, 3), (7, 2), (4, 4), (5, 6)])
def test_a_range_is_found_again_under_another_count(tmp_path, then, now):
    hashes = np.append(np.random.default_rng(0).integers(-(2**63), 2**63, 2000), [-(2**63), 2**63 - 1])
    files = Files(Location.of(tmp_path), "t", then)
    for number in range(then):
        files.write(number, pa.table({"hash": hashes[hash_range(hashes, then) == number]}))
    found = [np.isin(hashes[hash_range(hashes, now) == n], files.read_range(n, now)["hash"]) for n in range(now)]
    assert np.concatenate(found).sum() == len(hashes)
