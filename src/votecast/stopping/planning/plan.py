"""From a pilot of each model to the cheapest way to an accuracy."""

from collections.abc import Mapping

import numpy as np

from votecast.base.errors import VotecastError, check_count, check_share
from votecast.base.text import quoted
from votecast.stopping.pilot import LARGEST_BUDGET
from votecast.stopping.planning.candidates import candidates
from votecast.stopping.planning.costs import Amounts, costs_of
from votecast.stopping.planning.held_out import measured_plan
from votecast.stopping.planning.models import Models, records_by_model, side_by_side
from votecast.stopping.planning.result import Plan
from votecast.stopping.planning.search import Aim, Search
from votecast.stopping.rule import check_amount
from votecast.votes.votes import Votes

_USUAL_LOSS = 0.005


def plan(
    pilots: Votes | Mapping[str, Votes],
    *,
    prices: Amounts = None,
    prompt_prices: Amounts = None,
    costs: Amounts = None,
    budget: int = 32,
    max_loss: float | None = None,
    max_spend: float | None = None,
    target: float | None = None,
    max_rounds: int | None = None,
    reference: str | None = None,
) -> Plan:
    """Which models to ask how often, and when to stop: searched on a pilot, and scored held out.

    Parameters
    ----------
    pilots
        Each model's votes on the same items, as `read(path, by="model")` or `by="file"` gives them.
    prices, prompt_prices
        Money for a million output tokens and prompt tokens: a number for each model, or one for
        all. Recorded prompt tokens cost as much as output unless they have prices of their own.
    costs
        Money for one vote, in place of prices. With neither, all votes count alike.
    budget
        The most votes that an item gets, from all models together.
    max_loss, max_spend, target
        The aim, one of: lose at most this share against the reference's full vote (by default
        0.005, half a point); spend at most this on the average item; reach this accuracy.
    max_rounds
        The most batches of votes that an item waits for.
    reference
        The model to measure against, in place of the best. Without truth it must be named, and
        agreement with its full vote takes the place of accuracy.

    References
    ----------
    Chen, Zaharia and Zou (2023), "FrugalGPT", for cascades; Aggarwal, Madaan, Yang and Mausam
    (2023), "Let's sample step by step", for stopping early.
    """
    budget = check_count("budget", budget, most=LARGEST_BUDGET)
    max_rounds = None if max_rounds is None else check_count("max_rounds", max_rounds)
    aim = _aim(max_loss, max_spend, target)
    models = side_by_side(records_by_model(pilots, budget), budget)
    priced = costs_of(models, prices, prompt_prices, costs)
    each = np.average(priced.money, axis=0, weights=models.weights)
    if aim.name == "max_spend" and aim.value < each.min() * (1 - 1e-9):
        raise VotecastError(
            f"max_spend is {aim.value:g} for an item, and the cheapest vote, of "
            f"{quoted(models.names[each.argmin()])}, costs {each.min():.3g}. Raise it."
        )
    named = _reference(models, reference)
    search = Search(models, candidates(models.most, each, max_rounds), priced.money, named)
    return measured_plan(search, aim, priced)


def _aim(max_loss: float | None, max_spend: float | None, target: float | None) -> Aim:
    if [max_loss, max_spend, target].count(None) < 2:
        raise VotecastError("Give one aim: max_loss, max_spend or target.")
    if max_spend is not None:
        return Aim("max_spend", check_amount("max_spend", max_spend))
    if target is not None:
        return Aim("target", check_share("target", target, zero=False))
    loss = _USUAL_LOSS if max_loss is None else max_loss
    return Aim("max_loss", check_share("max_loss", loss, one=False))


def _reference(models: Models, name: str | None) -> int | None:
    if name in models.names:
        return models.names.index(name)
    if name is None and (models.curves or len(models.names) == 1):
        return None if models.curves else 0
    cause = f"No model is called {quoted(str(name))}"
    if name is None:
        cause = "Without truths, the aim is agreement with one model's full vote"
    listed = ", ".join(quoted(each, 80) for each in models.names)
    raise VotecastError(f"{cause}. Name the reference (--reference), one of: {listed}.")
