import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from routing import routed_among

from address_align.errors import InputError
from address_align.matching.model import Model
from address_align.stages.blocking.candidates import Search, find_candidates
from address_align.stages.blocking.nearest import Knn, has_avx2, nearest_pairs, search_on_cpu, start_gpu_search

NAMES = [
    a + b
    for a in "翠柏云溪锦澜瑞枫星河望月清泉嘉禾远帆晴川松涛兰亭景泰荣华康乐"
    for b in "银杏紫竹丹桂白鹭金穗碧波朝晖文昌德馨梧桐"
]


def candidates(texts, blocker="faiss", **options):
    search = Search(blocker, neighbours=10, **options)
    found = find_candidates(routed_among(texts, Model.load().parser, "door", search.shard_rows), search, "door").pairs
    rows = found.traits.places["text_hash"].to_numpy()
    return {tuple(sorted(pair)) for pair in zip(rows[found.a].tolist(), rows[found.b].tolist(), strict=True)}


def twins_found(prefix, **settings):
    texts = [f"杭州市西湖区{name}路{i % 9 + 1}号{name[::-1]}大厦" for i, name in enumerate(NAMES)]
    twins = [f"{prefix}{name}路{i % 9 + 1}号" for i, name in enumerate(NAMES)]
    found = candidates(texts + twins, **settings)
    return np.mean([(i, i + len(NAMES)) in found for i in range(len(NAMES))])


@pytest.mark.parametrize(("blocker", "least"), [("faiss", 0.99), ("simhash", 0.85), ("both", 0.99)])
def test_each_blocker_finds_twins(blocker, least):
    assert twins_found("杭州市", blocker=blocker) >= least


def test_rows_without_a_city_find_their_twins():
    assert twins_found("") >= 0.99


def test_a_crowded_city_is_split_without_losing_twins():
    assert twins_found("杭州市", shard_rows=100) >= 0.99


def test_rooms_of_a_tower_meet_only_where_they_differ_in_zeros():
    rooms = [str(room) for room in range(1000, 3000)]
    found = candidates([f"杭州市文三路9号翠柏大厦{room}室" for room in rooms])
    assert found and all(rooms[a].replace("0", "") == rooms[b].replace("0", "") for a, b in found)


@pytest.mark.parametrize(("blocker", "most_a_row"), [("faiss", 11), ("simhash", 48)])
def test_pairs_a_row_stay_bounded_when_all_rows_are_alike(blocker, most_a_row):
    texts = [f"杭州市文三路9号{name}公司" for name in NAMES]
    assert (
        0 < len(candidates(texts, blocker=blocker, shard_rows=100, min_similarity=0.0)) <= 2 * most_a_row * len(texts)
    )


def test_candidates_do_not_depend_on_row_order():
    texts = [f"杭州市文三路{i % 3}号{name}公司" for i, name in enumerate(NAMES)]
    last = len(texts) - 1
    assert candidates(texts) == {(last - b, last - a) for a, b in candidates(texts[::-1])}


def gpus():
    import faiss

    return faiss.get_num_gpus()


@pytest.mark.skipif(not gpus(), reason="needs a GPU")
def test_the_gpu_finds_what_the_cpu_does():
    vectors = np.random.default_rng(0).normal(size=(2000, 16)).astype(np.float32)
    arguments = (vectors, np.arange(2000) == 0, np.ones(2000, bool), np.ones(2000, bool), 5, 10_000)
    assert np.array_equal(nearest_pairs(*arguments, partial(map, start_gpu_search())), nearest_pairs(*arguments, None))


def test_only_large_searches_are_sent_to_the_gpu():
    sent = []

    def stand_in(searches):
        sent.extend(len(knn.queries) for knn in searches)
        return map(search_on_cpu, searches)

    vectors = np.random.default_rng(0).normal(size=(2300, 16)).astype(np.float32)
    starts_of_shards = np.isin(np.arange(2300), [0, 300])
    arguments = (vectors, starts_of_shards, np.ones(2300, bool), np.ones(2300, bool), 5, 10_000)
    assert np.array_equal(nearest_pairs(*arguments, stand_in), nearest_pairs(*arguments, None))
    assert sent == [2000]


@pytest.mark.skipif(gpus(), reason="needs a machine without a GPU")
def test_a_search_on_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="FAISS sees no GPU"):
        start_gpu_search()


@pytest.mark.skipif(sys.platform != "linux" or not has_avx2(), reason="needs OpenBLAS and AVX2")
@pytest.mark.parametrize(("asked", "kernels"), [({}, "Haswell"), ({"OPENBLAS_CORETYPE": "Nehalem"}, "Nehalem")])
def test_faiss_multiplies_with_avx2_unless_told_otherwise(asked, kernels):
    search = "from address_align.stages.blocking.nearest import *; search_on_cpu(Knn(*[np.eye(2, dtype='f')] * 2, 1))"
    environment = {"PATH": os.environ["PATH"], "OPENBLAS_VERBOSE": "2", **asked}
    done = subprocess.run([sys.executable, "-c", search], env=environment, capture_output=True, text=True, check=True)
    assert done.stderr.split()[-2:] == ["Core:", kernels]


def test_a_search_does_not_depend_on_the_threads_of_its_process():
    import faiss

    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(30, 256)).astype(np.float32)[rng.integers(30, size=1501)]  # full of ties
    usual = faiss.omp_get_max_threads()
    found = []
    for threads in (1, 2, usual):
        faiss.omp_set_num_threads(threads)
        found.append(search_on_cpu(Knn(vectors, vectors, 11)))
        assert faiss.omp_get_max_threads() == threads
    assert np.array_equal(found[0], found[1])
