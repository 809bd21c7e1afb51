from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import BaggingClassifier

import votecast as vc
from tests.voters.crowds import ABSENT, answer, log_odds, panel_of, record_of, rows_record, study
from votecast.analysis.voters.committees import committee_sizes, score_committees
from votecast.analysis.voters.ranking import gather_evidence
from votecast.analysis.voters.selection import select_or_combine


def selection(codes, ties="split", **options):
    record = record_of(codes, **options)
    return select_or_combine(panel_of(record), record.voters.names, ties)


ROWS = st.lists(
    st.tuples(
        st.sampled_from("xyz"), st.sampled_from("abcdefghi"), st.sampled_from([*"TUV", None])
    ),
    min_size=1,
    max_size=60,
)


@given(ROWS, st.permutations(range(9)), st.sampled_from(["split", "wrong"]))
def test_committees_match_counting_by_hand(rows, ranks, ties):
    record = rows_record(rows)
    panel, names = panel_of(record), record.voters.names.to_list()
    skill = np.array(ranks[: len(names)], dtype=float)
    scores, firsts = score_committees(panel, skill, [1, 3, 5, 7], ties)
    for item, found, first in zip(record.ids.gather(panel.items), scores, firsts, strict=True):
        votes = [(voter, said) for on, voter, said in rows if on == item]
        ranked = sorted({voter for voter, _ in votes}, key=lambda name: -skill[names.index(name)])
        assert names[first] == ranked[0]
        for size, score in zip([1, 3, 5, 7], found, strict=True):
            counts = Counter(said for voter, said in votes if said and voter in ranked[:size])
            leaders = [said for said, count in counts.items() if count == max(counts.values())]
            wins = "T" in leaders and (ties == "split" or len(leaders) == 1)
            assert score == (1 / len(leaders) if wins else 0)


@pytest.mark.parametrize(
    ("voters", "sizes"),
    [(2, [1]), (3, [1]), (4, [1, 3]), (8, [1, 3]), (9, [1, 3, 5]), (13, [1, 3, 5, 7])],
)
def test_a_committee_is_small_beside_the_vote(voters, sizes):
    assert committee_sizes(panel_of(record_of(np.zeros((5, voters), dtype=int)))) == sizes


def test_items_that_are_taken_out_leave_no_trace_in_the_ranking():
    rng = np.random.default_rng(0)
    codes = answer(rng, rng.normal(size=12), rng.normal(size=40), per_item=7)
    entries = panel_of(record_of(codes, item_weights=rng.random(40))).entries
    rest = gather_evidence(entries, entries.items).without(
        gather_evidence(entries, entries.items[:20])
    )
    assert np.array_equal(rest.skill(), gather_evidence(entries, entries.items[20:]).skill())


def test_easy_items_do_not_make_a_voter_the_best():
    rng = np.random.default_rng(1)
    codes = answer(rng, [0, 0, 0, 2, 0, 0], np.repeat([-4, 1], 200))
    codes[:200, 3:] = codes[200:, :3] = ABSENT
    found = study(codes)
    assert found.table["voter"][0] in {"w0", "w1", "w2"}
    assert found.selection.single.voters == ("w3",)


@pytest.mark.parametrize(
    ("name", "advice", "best"),
    [("bluebirds", "select", "w17"), ("ducks", "select", "w8"), ("weather", "either", "w33")],
)
def test_advice_on_real_crowds(shared, name, advice, best):
    found = study(vc.read(shared / "data" / "crowd" / f"{name}.csv")._record).selection
    assert (found.advice, found.single.voters) == (advice, (best,))
    assert found.single.accuracy.value < found.in_sample.place.best_single


@pytest.mark.parametrize("oob", [False, True])
def test_no_tree_is_selected_on_pima(shared, oob):
    table = pl.read_csv(shared / "data" / "tables" / "pima.csv", infer_schema_length=None)
    features, labels = table.drop("label").to_numpy(), table["label"].to_numpy()
    trees = BaggingClassifier(n_estimators=101, random_state=0).fit(features[:512], labels[:512])
    rows = slice(512) if oob else slice(512, None)
    found = study(vc.from_ensemble(trees, features[rows], labels[rows], oob=oob)._record).selection
    assert found.advice != "select"
    assert found.single.stand_ins == oob
    assert found.single.accuracy.value < found.in_sample.place.best_single - 0.02


# Equal voters whose vote gains nothing: the hardest case, as the true gain is exactly zero.
@pytest.mark.parametrize(
    ("items", "skills", "hardness", "per_item"),
    [
        (100, [0] * 60, 0, None),
        (150, [0] * 9, 2, None),
        (150, [1, 1], 0, None),
        (200, [0] * 30, 1, 5),
    ],
    ids=["coins", "correlated", "two voters", "sparse"],
)
def test_equal_voters_are_seldom_selected_in_simulation(items, skills, hardness, per_item):
    rng = np.random.default_rng(2)
    runs = [
        selection(answer(rng, skills, hardness * rng.normal(size=items), per_item=per_item))
        for _ in range(60)
    ]
    assert np.mean([run.advice == "select" for run in runs]) <= 0.05
    gains = np.array([run.single.gain for run in runs])
    assert abs(gains[:, 0].mean()) < 0.015  # no winner's curse
    assert np.mean((gains[:, 1] <= 0) & (gains[:, 2] >= 0)) >= 0.95
    assert 1 < np.mean(gains[:, 2] - gains[:, 1]) / 3.92 / gains[:, 0].std() < 1.7


def test_intervals_hold_the_true_accuracy_and_gain_in_simulation():
    rng = np.random.default_rng(3)
    gain = 0.95 - (0.95 * (1 - 0.4**2) + 0.05 * 0.6**2)
    runs = [selection(answer(rng, log_odds([0.95, 0.6, 0.6]), np.zeros(150))) for _ in range(60)]
    assert (
        np.mean([run.single.accuracy.low < 0.95 < run.single.accuracy.high for run in runs]) > 0.9
    )
    assert np.mean([run.gain.low < gain < run.gain.high for run in runs]) > 0.9
    assert np.mean([run.gain.value for run in runs]) == pytest.approx(gain, abs=0.01)


@pytest.mark.parametrize(
    ("accuracies", "advice", "contender", "voters", "rule"),
    [
        ([0.97] + [0.55] * 10, "select", "single", {"w0"}, "compare"),
        ([0.85] * 3 + [0.45] * 8, "select", "committee", {"w0", "w1", "w2"}, "compare"),
        ([0.7] * 21, "combine", "committee", None, "combine"),
        ([0.4] * 21, "select", "single", None, "select"),
    ],
    ids=["an expert", "three experts", "a jury", "voting harms"],
)
def test_crowds_with_a_known_answer(accuracies, advice, contender, voters, rule):
    found = selection(answer(np.random.default_rng(4), log_odds(accuracies), np.zeros(600)))
    summary = found.to_dict()
    assert (summary["advice"], summary["contender"]) == (advice, contender)
    assert summary["in_sample"]["advice"] == rule
    assert voters is None or set(summary[contender]["voters"]) == voters
    assert summary["gain"] == pytest.approx(
        summary[contender]["accuracy"] - summary["vote"]["accuracy"]
    )


def test_an_expert_who_saw_few_items_is_found():
    rng = np.random.default_rng(5)
    found = selection(answer(rng, log_odds([0.99] + [0.6] * 49), np.zeros(1200), per_item=5))
    assert found.single.gain.value < 0
    assert (found.advice, found.contender.voters) == ("select", ("w0",))
    assert found.contender is found.own_items


def test_one_lucky_vote_is_not_the_best_voter():
    codes = answer(np.random.default_rng(6), [2, 1, 1, 1, 1], np.zeros(200))
    codes[0], codes[1:, 4] = [1, 1, 1, 1, 0], ABSENT
    found = selection(codes)
    assert found.single.voters == ("w0",)
    assert (found.in_sample.best_voter, found.in_sample.voters) == ("w0", 4)


def test_item_weights_decide_who_is_best():
    codes = np.repeat([[0, 1, 1], [1, 0, 1]], [70, 30], axis=0)
    assert selection(codes).single.voters == ("w0",)
    weighted = selection(codes, item_weights=np.repeat([1, 10], [70, 30])).single
    assert weighted.voters == ("w1",)
    assert weighted.accuracy.value == pytest.approx(300 / 370)


def test_the_vote_follows_voter_weights_and_ties():
    codes = np.tile([0, 1], (40, 1))
    assert selection(codes).gain.value == 0.5
    assert selection(codes, ties="wrong").gain.value == 1
    assert selection(codes, voter_weights=[2, 1]).gain.value == 0
