import numpy as np
import pytest

import napari_tomoangle as ta
from napari_tomoangle.measures.errors import rme
from napari_tomoangle.model.circle import wrapped
from napari_tomoangle.selection.choice import METHODS
from napari_tomoangle.selection.clustering import cluster_directions
from napari_tomoangle.simulation.icons import icons, render_icon


@pytest.fixture(scope="module")
def frame():
    """A rectangular frame whose sides run along 20° and 110°."""
    y, x = np.indices((64, 64)) - 31.5
    along, across = x * np.cos(0.349) - y * np.sin(0.349), x * np.sin(0.349) + y * np.cos(0.349)
    return (np.abs(along) < 24) & (np.abs(across) < 15) & ((np.abs(along - 3) > 14) | (np.abs(across) > 9))


@pytest.mark.parametrize("method", ["cnn", "search"])
@pytest.mark.parametrize(("width", "centre", "span"), [(91, None, 180), (200, 80.3, 360)])
def test_straight_edges_are_viewed_edge_on(frame, method, width, centre, span):
    angles = np.random.default_rng(0).permutation(np.arange(span)) + 0.0
    chosen = ta.select_projections(0.2 * ta.project(frame, angles, width, centre=centre), 4, angles, method).angles
    assert np.abs(wrapped(chosen[:, None] - [20, 110], 180)).min(0).max() <= 2


def test_both_methods_beat_even_steps_on_unseen_icons():
    rng, errors = np.random.default_rng(0), {method: [] for method in METHODS}
    for icon in icons("test")[::70]:
        image = render_icon(icon, rng)
        for method in METHODS:
            angles = ta.select_projections(image, 4, method=method, blueprint=True).angles
            errors[method].append(
                rme(ta.reconstruct(ta.project(image, angles), angles, "plain-sart", True, size=64, level=1), image)
            )
    assert np.mean(errors["search"]) < np.mean(errors["cnn"]) < 0.7 * np.mean(errors["equiangular"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("count", "span", "views"), [(2, 360, 50), (9, 70, 40), (30, 360, 31)])
def test_exactly_count_distinct_views(method, count, span, views):
    angles = np.random.default_rng(count).uniform(0, span, views)
    choice = ta.select_projections(ta.project(ta.make_shape("blob", 0, 24), angles), count, angles, method)
    assert len(set(choice.indices)) == count
    np.testing.assert_array_equal(choice.angles, angles[choice.indices])
    assert choice.scores.shape == (views,)


def test_equiangular_is_the_papers(frame):
    np.testing.assert_array_equal(
        ta.select_projections(frame, 4, method="equiangular", blueprint=True).angles, [0, 45, 90, 135]
    )


def test_clusters_wrap_at_half_a_turn():
    directions = np.arange(180)
    scores = sum(np.exp(-0.5 * (wrapped(directions - peak, 180) / 3) ** 2) for peak in (0, 60, 120))
    assert sorted(cluster_directions(scores, 3)) == [0, 60, 120]


def test_a_dark_drawing_on_white_is_the_same_blueprint(frame):
    dark, bright = (
        ta.select_projections(image, 5, blueprint=True).indices for image in (np.where(frame, 10, 255), frame)
    )
    np.testing.assert_array_equal(dark, bright)


def test_comparison(frame):
    comparison = ta.compare_selections(frame, 3, blueprint=True)
    assert comparison.errors["search"] < 0.05 < comparison.errors["equiangular"]
    assert "equiangular" in str(comparison)


def test_an_even_half_turn_is_assumed_only_if_the_data_agrees(shape, even, shuffled):
    choice = ta.select_projections(even.projections, 4)
    np.testing.assert_array_equal(choice.angles, even.angles[choice.indices])
    for views in (shuffled.projections, ta.project(shape, np.arange(90) * 4), ta.project(shape, np.arange(90)), shape):
        with pytest.raises(ValueError, match="angles are needed"):
            ta.select_projections(views, 4)


@pytest.mark.parametrize("count", [1, 91, 2.5])
def test_an_impossible_count_is_named(even, count):
    with pytest.raises(ValueError, match="from 2 to 90"):
        ta.select_projections(even, count)


@pytest.mark.parametrize("count", [5, 12, 60])
def test_a_round_part_keeps_to_even_steps_and_says_so(count):
    y, x = np.indices((64, 64)) - 31.5
    rod = (np.hypot(y, x) < 30) & (np.hypot(y - 9, x + 6) > 7) & (np.hypot(y + 12, x - 8) > 5)
    ours, even = (ta.select_projections(rod, count, method=name, blueprint=True) for name in ("cnn", "equiangular"))
    np.testing.assert_array_equal(ours.indices, even.indices)
    assert "even steps" in ours.notes[0]
