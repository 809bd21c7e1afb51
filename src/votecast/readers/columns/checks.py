"""Refusing columns whose meanings do not fit together."""

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers.columns.evidence import Evidence, flag
from votecast.readers.columns.plan import Asked, Layout, Wishes

_TRUTH_ROWS = ("truth", "gold", "ground truth", "ground_truth", "y_true", "answer key")
_SINGLE = ("truth", "total", "count", "item_weights", "voter_weights")


def check_columns(
    evidence: Evidence, layout: Layout, found: Asked, asked: Asked, wishes: Wishes
) -> None:
    name = evidence.grid.name
    if not found.item and (layout == "long" or wishes.truth_file):
        raise VotecastError(
            f"{name} has no item column, to tell which votes belong together. Name it with "
            f"--item. {evidence.listing}"
        )
    guessed = layout in ("wide", "nested") and found.item and not (asked.item or wishes.truth_file)
    if guessed and not found.truth and evidence.text(found.item[0]).is_in(_TRUTH_ROWS).any():
        raise VotecastError(
            f"{name} seems to have a row for each voter, and one for the truth. Transpose it, or "
            "name the column of items with --item if it is right as it is."
        )
    for role in _SINGLE:
        if len(getattr(found, role)) > 1:
            raise VotecastError(f"{name}: {flag(role)} takes one column. {evidence.listing}")
    if layout == "totals" and (len(found.correct) != 1 or found.answer):
        raise VotecastError(
            f"{name}: --total goes with one column of --correct, and without --answer."
        )
    if layout == "wide" and found.answer and len(found.correct) not in (0, len(found.answer)):
        raise VotecastError(f"{name}: --correct needs a column for each column of --answer.")
    for role in ("voter", "voter_weights", "count"):
        if layout not in ("long", "nested") and getattr(asked, role):
            raise VotecastError(
                f"{name} has a row for each item, so no column can hold {flag(role)}. "
                "That needs a row for each vote."
            )
    if twice := set(found.answer) & {*found.truth, *found.item, *found.correct}:
        raise VotecastError(
            f"{name}: the column {quoted(min(twice))} cannot hold the answers and also the "
            "truth, the item or the marks. Name another column."
        )
