"""Macro-clusters."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import blobs, column, streams

from stream_cluster import Summariser

CORNERS = [(0, 0), (0, 20), (20, 0), (20, 20)]


def clusters_of(X, **options):
    s = Summariser(**options)
    s.learn(X)
    return s.clusters()


def test_heights_and_weights():
    """James McCaffrey's example."""
    heights = [65, 73, 59, 61, 75, 67, 68, 70, 62, 66, 77, 75, 74, 70, 61, 58, 66, 59, 68, 61]
    weights = [220, 160, 110, 120, 150, 240, 230, 220, 130, 210]
    weights += [190, 180, 170, 210, 110, 100, 230, 120, 210, 130]
    found = clusters_of(np.column_stack([heights, weights]), k=3, scale=False)
    assert found.n.tolist() == [8, 7, 5]
    assert found.most_unusual[0].tolist() == [67, 240]
    assert found.representative[1].tolist() == [61, 120]
    assert found.centroids[1] == pytest.approx([60.14, 117.14], abs=0.005)


def test_six_points():
    found = clusters_of([(1, 1), (1, 2), (1, 3), (5, 4), (4, 5), (4.5, 4.5)], k=2, scale=False)
    assert found.centroids.tolist() == [[1, 2], [4.5, 4.5]]
    assert found.squared_error == pytest.approx(3)
    assert found.radius == pytest.approx(np.sqrt([2 / 3, 1 / 3]))


def test_micro_clusters_count_by_their_mass():
    assert clusters_of(column(*[0] * 200, *[4] * 200, 10), k=2).n.tolist() == [201, 200]


@pytest.mark.parametrize("seed", range(10))
def test_tight_groups_far_from_zero_are_separated(seed):
    found = clusters_of(blobs([1000, 2000, 3000], 300, 0.01), k=3, seed=seed)
    assert sorted(found.centroids[:, 0].round()) == [1000, 2000, 3000]


def test_no_cluster_of_a_sorted_grid_is_missed():
    centres = np.array([(x, y) for x in range(0, 100, 10) for y in range(0, 100, 10)])
    X = np.repeat(centres, 300, axis=0) + np.random.default_rng(0).normal(size=(30_000, 2))
    found = clusters_of(X, k=100).centroids
    assert sorted(map(tuple, found.round(-1))) == sorted(map(tuple, centres))


@pytest.mark.parametrize(("k", "features"), [(1, 2), (2, 32), (3, 1), (7, 3), (20, 8), (40, 16)])
def test_k_is_found(k, features):
    centres = np.random.default_rng(1).uniform(-50, 50, (k, features))
    assert len(clusters_of(blobs(centres, 10_000))) == k


def test_k_is_found_when_scaling_stretches_the_clusters_and_when_they_overlap():
    assert len(clusters_of(blobs([(x, x % 20, 9 * x) for x in range(0, 50, 10)], 6000))) == 5
    assert (
        8 <= len(clusters_of(blobs(np.random.default_rng(0).uniform(0, 25, (15, 2)), 9000))) <= 20
    )


def test_scaling_lets_seconds_and_euros_share_a_record():
    X = blobs([(600, 0.1), (600, 0.9)], 4000, spread=np.array([200, 0.01]))
    X[::499, 1] = 1e4  # a few wild prices must not flatten the rest
    assert sorted(clusters_of(X, k=3).centroids[:, 1].round(1)) == [0.1, 0.9, 1e4]
    assert sorted(clusters_of(X, k=3, scale=False).centroids[:, 1].round(1)) == [0.5, 0.5, 1e4]


@pytest.mark.parametrize(
    ("options", "along"),
    [
        ({"feature_weights": [5, 1]}, 0),
        ({"feature_weights": [1, 5]}, 1),
        ({"units": [99, None]}, 1),
    ],
)
def test_weights_and_units_decide_which_feature_splits(options, along):
    centroids = clusters_of(blobs(CORNERS, 400), k=2, **options).centroids
    assert np.abs(centroids[0] - centroids[1]).argmax() == along


@given(streams(), st.sampled_from([1, 2, 9, 200]))
def test_no_cluster_is_empty_and_members_are_real_records(X, k):
    found = clusters_of(X, k=k, max_micro_clusters=300)
    assert (found.n > 0).all()
    assert len(set(found.ids)) == len(found) <= k
    for member in [*found.representative[:3], *found.most_unusual[:3]]:
        assert (member == X).all(axis=1).any()


@pytest.mark.parametrize("k", [1, 2, 9, 200])
def test_there_are_as_many_clusters_as_asked(k):
    assert len(clusters_of(blobs([(0, 0)], 5000), k=k)) == k


def test_strays_are_listed_but_not_established():
    found = clusters_of(column(0, 40, 80), k=3)
    assert found.established.tolist() == [False] * 3
    found = clusters_of(np.concatenate([blobs([0, 20], 1000), column(900)]), k=3)
    assert found.established.tolist() == [True, True, False]


@pytest.mark.parametrize("k", [4, "auto"])
@pytest.mark.parametrize("size", [40, 400, 20_000])
@pytest.mark.parametrize("method", ["learn", "process"])
def test_ids_stay_with_their_clusters(method, size, k):
    s, seen = Summariser(k=k), set()
    for batch in range(8):
        getattr(s, method)(blobs(CORNERS, size, seed=batch))
        found = s.clusters()
        seen |= set(zip(found.ids, map(tuple, found.centroids.round(-1)), strict=True))
    assert len(seen) == 4
    labels = s.process(CORNERS * 200).cluster[-4:]
    assert set(zip(labels, CORNERS, strict=True)) == seen


@pytest.mark.parametrize("shape", ["grid", "wave"])
def test_default_scaling_misses_no_cluster_of_a_sorted_stream(shape):
    i = np.arange(64)
    centres = 7.0 * (np.c_[i // 8, i % 8] if shape == "grid" else np.c_[i, 3 * np.sin(i / 2)])
    X = centres.repeat(500, axis=0) + np.random.default_rng(0).standard_normal((32_000, 2))
    found = clusters_of(X * [1, 1000], k=64).centroids / [1, 1000]
    assert np.linalg.norm(centres[:, None] - found, axis=2).min(axis=1).max() < 1


def test_the_scale_is_that_of_the_whole_stream_and_not_of_its_start():
    X = blobs([(0, 0)], 200_000)
    X[:600, 0] *= 1000
    stretch = clusters_of(X, k=1).space.stretch
    assert stretch[0] == pytest.approx(stretch[1], rel=0.3)


@pytest.mark.parametrize("method", ["learn", "process"])
def test_refreshes_come_on_time_even_if_every_record_is_absorbed(method):
    s = Summariser(refresh_every=10)
    getattr(s, method)([[5.0]] * 100)
    assert s.status()["refreshes"] == 10


@pytest.mark.parametrize("k", [3, "auto"])
def test_scaling_does_not_drown_clear_groups_in_noise(k):
    found = clusters_of(blobs([(x, 0, 0) for x in (0, 30, 60)], 6000), k=k)
    assert sorted(found.centroids[:, 0].round()) == [0, 30, 60]
