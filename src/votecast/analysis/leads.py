"""Whether one answer leads another by more than chance."""

import numpy as np
from scipy.special import betainc

from votecast.base.arrays import Bools, Floats, Ints
from votecast.votes.tally import Tally

_LEVEL = 0.05
LEAST_CLEAR_LEAD = 5  # to none, at that level
# The critical lead lies between these multiples of sqrt(votes), so few items need the exact test.
_SURELY_NOT, _SURELY = 1.6, 2.3


def clearly_leads(ahead: Floats, behind: Floats) -> Bools:
    """A one-sided sign test at 5% on two answers' counts."""
    lead, spread = ahead - behind, np.sqrt(ahead + behind)
    clear = lead > _SURELY * spread
    close = np.flatnonzero(~clear & (lead > _SURELY_NOT * spread))
    clear[close] = betainc(ahead[close], behind[close] + 1, 0.5) <= _LEVEL
    return clear


def strongest(tally: Tally, among: Bools) -> tuple[Ints, Floats]:
    """Each item's heaviest answer among these, or -1, and its share of the item's votes."""
    shares = tally.shares * among
    tops = tally.max_by_item(shares)
    heaviest = np.flatnonzero((shares == tops[tally.answer_items]) & (shares > 0))
    answers = np.full(len(tops), len(shares))
    np.minimum.at(answers, tally.answer_items[heaviest], heaviest)
    return np.where(tops > 0, answers, -1), tops
