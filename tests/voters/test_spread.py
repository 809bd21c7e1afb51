from collections import Counter

import numpy as np
import pytest

import votecast as vc
from tests.voters.crowds import answer, panel_of, record_of, study
from votecast.analysis.voters import spread as module
from votecast.analysis.voters.diversity import measure_diversity
from votecast.analysis.voters.redraw import redraw_voters


def spread(codes, sizes=(1, 3), draw="fresh", **options):
    panel = panel_of(record_of(codes, **options))
    diversity = measure_diversity(panel)
    return module.measure_spread(panel, diversity, np.array(sizes), draw=draw, ties="split")


def coverage(spreads):
    """For each size: how often one crowd's range holds another's accuracy, and its excess width."""
    rows = [[(r.accuracy, r.low, r.high) for r in each.rows] for each in spreads]
    accuracy, low, high = np.moveaxis(np.array(rows), 2, 0)
    held = (low[:, None] <= accuracy) & (accuracy <= high[:, None])
    others = ~np.eye(len(rows), dtype=bool)
    return held[others].mean(axis=0), (high - low).mean(axis=0) / (5.54 * accuracy.std(axis=0))


@pytest.mark.parametrize(
    ("voters", "variety", "hardness", "options", "draw"),
    [
        (15, 0, 1.5, {}, "fresh"),
        (15, 0.8, 1.5, {}, "fresh"),
        (21, 0.4, 0, {}, "fresh"),
        (60, 0.8, 1, {"per_item": 5}, "fresh"),
        (9, 0.6, 1, {"answers": 4, "blanks": 0.1}, "fresh"),
        (15, 0.6, 1, {}, "pool"),
    ],
    ids=["equal", "varied", "equal items", "sparse", "four answers", "pool"],
)
def test_the_range_holds_new_crowds_in_simulation(voters, variety, hardness, options, draw):
    rng = np.random.default_rng(0)
    items = hardness * rng.normal(size=80)
    crowds = (answer(rng, rng.normal(0.3, variety, voters), items, **options) for _ in range(70))
    held, excess = coverage([spread(codes, draw=draw) for codes in crowds])
    assert held.min() >= 0.91
    assert excess.max() < 1.7


def test_the_range_from_a_sample_of_items_holds_new_crowds_in_simulation(monkeypatch):
    monkeypatch.setattr(module, "_ITEM_EFFORT", 0)
    rng = np.random.default_rng(1)
    items = rng.normal(size=500)
    spreads = [spread(answer(rng, rng.normal(0.5, 0.4, 11), items)) for _ in range(60)]
    assert spreads[0].items == 50
    held, excess = coverage(spreads)
    assert held.min() >= 0.91
    assert excess.max() < 2


def test_one_vote_has_the_standard_error_of_a_mean_over_voters():
    rng = np.random.default_rng(2)
    codes = answer(rng, rng.normal(size=30), rng.normal(size=100))
    expected = (codes == 0).mean(axis=0).std(ddof=1) / np.sqrt(30)
    assert spread(codes).rows[0].standard_error == pytest.approx(expected, rel=0.2)


def test_a_redrawn_crowd_has_whole_voters():
    # Item k singles out voter k, so that its right votes count that voter's copies.
    rng = np.random.default_rng(3)
    codes = np.vstack([1 - np.eye(6, dtype=int), rng.integers(-2, 3, (14, 6))])
    weights = np.arange(1.0, 7.0)
    panel = panel_of(record_of(codes, voter_weights=weights))
    tally, places = redraw_voters(panel, 20, 10), np.argsort(panel.items)
    for crowd in range(10):
        drawn = tally.take(places * 10 + crowd)
        copies = drawn.right_counts[:6]
        assert copies.sum() == 6
        for item, row in enumerate(codes):
            counts = Counter(np.repeat(row, copies).tolist())
            answers = slice(drawn.starts[item], drawn.starts[item + 1])
            expected = sorted((n for code, n in counts.items() if code >= 0), reverse=True)
            assert drawn.counts[answers].tolist() == expected
            assert (drawn.blanks[item], drawn.right_counts[item]) == (counts[-1], counts[0])
            assert drawn.weights[answers].sum() * weights.max() / panel.voter_weights.max() == (
                pytest.approx((copies * weights)[row >= 0].sum())
            )


@pytest.mark.parametrize("ties", ["split", "wrong"])
@pytest.mark.parametrize("draw", ["fresh", "pool"])
def test_rows_lie_on_the_curve(draw, ties):
    rng = np.random.default_rng(4)
    record = record_of(answer(rng, np.ones(40), rng.normal(size=50), answers=3, per_item=30))
    rows = study(record, draw=draw, ties=ties).spread.rows
    sizes = [row.size for row in rows]
    assert sizes == [1, 3, 5, 9, 15, 25, 30][: 7 if draw == "fresh" else 6]
    curve = vc.curve(vc.Votes._of(record), sizes=sizes, draw=draw, ties=ties)
    assert [row.accuracy for row in rows] == pytest.approx(curve["accuracy"].to_list())


def test_sizes_beyond_the_votes_are_not_forecast():
    codes = answer(np.random.default_rng(5), np.ones(7), np.zeros(30))
    assert [row.size for row in spread(codes, [2, 64, 10**12]).rows] == [2, 7]
