"""Each item's winning answer."""

import numpy as np
import polars as pl

from votecast.analysis.leads import clearly_leads, strongest
from votecast.base.arrays import Bools, Ints
from votecast.votes.tally import Tally
from votecast.votes.votes import Votes, record_of


def aggregate(votes: Votes) -> pl.DataFrame:
    """The winner of all recorded votes, for each item. It needs no truth.

    Returns
    -------
    A row for each item: `item`; `answer`, which is null for a tie or when all votes are blank;
    `support`, the leading answer's share of the votes; `votes`; `tied`; `leaders`, the list of
    leading answers; and `settled`, whether the lead over the runner-up is beyond chance.

    Examples
    --------
    >>> aggregate(Votes([["a", "a", "b"], ["x", "y"]]))["leaders"].to_list()
    [['a'], ['x', 'y']]
    """
    record = record_of(votes)
    return winners_table(record.ids, record.tally)


def winners_table(ids: pl.Series, tally: Tally) -> pl.DataFrame:
    winners, support = strongest(tally, tally.leads)
    tied = tally.sum_by_item(tally.leads) > 1
    leading = pl.DataFrame(
        {
            "at": tally.answer_items[tally.leads],
            "leaders": answers_of(tally, np.flatnonzero(tally.leads)),
        }
    )
    leaders = (
        pl.DataFrame({"at": np.arange(len(tied), dtype=np.int32)})
        .join(leading.group_by("at").agg("leaders"), on="at", how="left", maintain_order="left")
        .get_column("leaders")
    )
    return pl.DataFrame(
        {
            "item": ids,
            "answer": answers_of(tally, np.where(tied, -1, winners)),
            "support": support,
            "votes": tally.sizes,
            "tied": tied,
            "leaders": leaders.fill_null([]),
            "settled": settled_items(tally),
        }
    )


def settled_items(tally: Tally) -> Bools:
    winners, support = strongest(tally, tally.leads)
    _, second = strongest(tally, np.arange(len(tally.counts)) != winners[tally.answer_items])
    return clearly_leads(support * tally.sizes, second * tally.sizes)


def answers_of(tally: Tally, cells: Ints) -> pl.Series:
    """The text of each cell; null for -1."""
    return tally.spellings.gather(np.append(tally.labels, 0)[cells])
