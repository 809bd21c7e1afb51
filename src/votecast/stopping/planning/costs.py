"""What one vote of each model costs on each item."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from votecast.base.arrays import Floats
from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.stopping.pilot import mean_tokens
from votecast.stopping.planning.models import Models
from votecast.stopping.rule import check_amount

Amounts = float | Mapping[str, float] | None  # one number serves for all models


@dataclass(frozen=True)
class Costs:
    """The arrays are items x models."""

    basis: str  # "prices", "costs", or "votes" where all count alike
    money: Floats
    tokens: Floats | None  # of the output; None unless every model has them
    no_prompt_tokens: tuple[str, ...] = ()  # the models whose prompts could not be priced
    prompt_prices_assumed: bool = False  # to be those of the output
    missing_tokens: int = 0  # votes that were given the average of their item, or their model


def costs_of(models: Models, prices: Amounts, prompt_prices: Amounts, costs: Amounts) -> Costs:
    if prices is not None and costs is not None:
        raise VotecastError("Give prices for a million tokens, or costs for a vote, not both.")
    if prompt_prices is not None and prices is None:
        raise VotecastError("prompt_prices needs prices, for the output tokens.")
    tokens, lacking = _tokens(models, "tokens")
    if prices is None:
        each = 1.0 if costs is None else _each(models, "costs", costs)
        basis = "votes" if costs is None else "costs"
        return Costs(basis, np.ones_like(tokens) * each, None if lacking else tokens)
    if lacking:
        raise VotecastError(
            f"Prices need each vote's tokens, and the pilot of {quoted(lacking[0])} has none. "
            "Name their column with --tokens, or give the cost of a vote with --costs."
        )
    output = prompt = _each(models, "prices", prices)
    if prompt_prices is not None:
        prompt = _each(models, "prompt_prices", prompt_prices, zero=True)
    prompts, lacking = _tokens(models, "prompt_tokens")
    money = (tokens * output + prompts * prompt) / 1e6
    if not money.any(axis=0).all():
        free = models.names[money.any(axis=0).argmin()]
        raise VotecastError(f"Every vote of {quoted(free)} has 0 tokens. Check their column.")
    columns = (getattr(record.table, "tokens", ()) for record in models.records.values())
    missing = sum(int(np.isnan(column).sum()) for column in columns)
    assumed = prompt_prices is None and bool(prompts.any())
    return Costs("prices", money, tokens, lacking, assumed, missing)


def _tokens(models: Models, column: str) -> tuple[Floats, tuple[str, ...]]:
    """Each item's mean, with 0 for the models that have none; and their names."""
    tokens, lacking = np.zeros(models.rows.shape), []
    for model, (name, record) in enumerate(models.records.items()):
        means = mean_tokens(record, column)
        if means is None:
            lacking.append(name)
        else:
            tokens[:, model] = means[models.rows[:, model]]
    return tokens, tuple(lacking)


def _each(models: Models, option: str, amounts: Amounts, *, zero: bool = False) -> Floats:
    given = amounts if isinstance(amounts, Mapping) else dict.fromkeys(models.names, amounts)
    if lacking := [name for name in models.names if name not in given]:
        unknown = [quoted(str(name)) for name in given if name not in models.names]
        raise VotecastError(
            f"{option} has no amount for {', '.join(quoted(name, 80) for name in lacking)}. "
            "Give one for every model, or leave that model out of the pilot."
            + (f" No model is called {' or '.join(unknown[:3])}." if unknown else "")
        )
    each = [check_amount(f"{option} of {quoted(n)}", given[n], zero=True) for n in models.names]
    if not zero and 0 in each:
        raise VotecastError(
            f"{option} of {quoted(models.names[each.index(0)])} is 0, which would make all its "
            "plans equally cheap. For a model of your own, give a small amount, for its machine."
        )
    return np.array(each)
