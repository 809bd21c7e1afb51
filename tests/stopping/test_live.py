import asyncio
from itertools import product

import numpy as np
import pytest

import votecast as vc
from votecast.rules import Beta, Fixed, Proven, Unbeatable, Window
from votecast.stopping.live import Count


def decide(answers, rule):
    return vc.vote(iter(answers).__next__, rule)


def small_rules():
    pilot = vc.Votes(np.random.default_rng(0).choice(3, (50, 6), p=[0.8, 0.1, 0.1]))
    fitted = vc.calibrate(pilot, budget=6, max_changed=0.05)
    beta = Beta(6, confidence=0.8)
    return [Fixed(6), Unbeatable(6), beta, Window(6, width=2), Proven(6, risk=0.3), fitted]


def test_the_answer_is_an_object_that_the_source_returned():
    first = np.float64(4)
    decision = decide(["x", first, None, " 4 ", "N/A", "4.00", "X"], Fixed(7))
    assert decision.answer is first
    assert decision == vc.Decision(first, 7, "budget", ((first, 3), ("x", 2)), 2)


def test_all_blank_has_no_answer_under_any_rule():
    for rule in small_rules():
        assert decide([None, "", "nan", " ", float("nan"), "NA"], rule) == vc.Decision(
            None, 6, "budget", (), 6
        )


@pytest.mark.parametrize("match", ["exact", "text", "math"])
def test_live_counts_are_those_of_the_analysis(match):
    answers = ["0.5", r"\frac{1}{2}", ".50", "Yes", "yes", "skip", "NA", "0.5", "-0.5", 0, False]
    tally = vc.Votes([answers], match=match, blanks=["skip"])._record.tally
    decision = decide(answers, Fixed(len(answers), match=match, blanks=["skip"]))
    assert [count for _, count in decision.tally] == tally.counts.tolist()
    assert decision.blanks == tally.blanks[0] == 1


def test_a_batch_is_the_fewest_votes_before_a_stop_by_enumeration():
    orders = list(product(["a", "b", "c", ""], repeat=6))
    for rule in small_rules():
        earliest = {}
        for order in orders:
            size = decide(order, rule).size
            for drawn in range(size):
                earliest[order[:drawn]] = min(size, earliest.get(order[:drawn], 6))
        for start, size in earliest.items():
            count = Count(rule)
            for answer in start:
                count.add(answer)
            assert count.needed() == size - len(start)


def test_avote_counts_in_the_order_requested_and_wastes_nothing():
    async def run(order, rule):
        asked = []

        async def sample():
            place = len(asked)
            asked.append(place)
            for _ in range(len(order) - place):  # later requests finish first
                await asyncio.sleep(0)
            return order[place]

        return await vc.avote(sample, rule), len(asked)

    for rule in small_rules():
        for order in ("aaaaaa", "abbaab", "baaaaa", "abcabc", "a bbbb"):
            expected = decide(order, rule)
            assert asyncio.run(run(order, rule)) == (expected, expected.size)


@pytest.mark.parametrize("ending", ["error", "cancel"])
def test_avote_leaves_no_task_behind(ending):
    started, cleaned = [], []

    async def sample():
        place = len(started)
        started.append(place)
        try:
            await asyncio.sleep(0 if ending == "error" and place == 2 else 60)
            raise OSError("down")
        finally:
            for _ in range(5 * place):  # clean-up that itself has to wait
                await asyncio.sleep(0)
            cleaned.append(place)

    async def run():
        task = asyncio.create_task(vc.avote(sample, Beta(40)))
        while len(started) < 4:
            await asyncio.sleep(0)
        if ending == "cancel":
            task.cancel()
        with pytest.raises(OSError if ending == "error" else asyncio.CancelledError):
            await task
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert sorted(cleaned) == started == [0, 1, 2, 3]

    asyncio.run(run())


def test_mixed_up_arguments_name_the_remedy():
    async def slow():
        return "a"

    with pytest.raises(vc.VotecastError, match="await avote"):
        vc.vote(slow, Fixed(3))
    with pytest.raises(vc.VotecastError, match="Use: vote"):
        asyncio.run(vc.avote(lambda: "a", Fixed(3)))
    with pytest.raises(vc.VotecastError, match="must be a function"):
        vc.vote(["a"], Fixed(1))
    with pytest.raises(vc.VotecastError, match=r"rules\.Fixed"):
        vc.vote(lambda: "a", 5)
