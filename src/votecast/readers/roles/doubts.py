"""What speaks against a reading that is kept."""

from collections.abc import Iterator, Sequence

from votecast.base.notes import Fact
from votecast.readers import names
from votecast.readers.roles import ids, voter_columns
from votecast.readers.roles.columns import Columns
from votecast.readers.roles.roles import Names, Reading

_SPLITTING_WORDS = {*names.GROUP, "turn", "criterion", "aspect", "dimension", "attribute", "part"}
_MARK_WORDS = {*names.MARK, *names.MAYBE_MARK, "graded", "ok", "valid", "accepted", "outcome"}


def find_doubts(columns: Columns, reading: Reading) -> list[Fact]:
    checks = (_truth_or_voter, _other_items, _splitting, _marks, _voters, _truths, _weights)
    return [fact for check in checks for fact in check(columns, reading)]


def _truth_or_voter(columns: Columns, reading: Reading) -> Iterator[Fact]:
    """In 'id,label,bob,cyd' and 'id,answer,answer_2' the second column may be one more voter."""
    roles = reading.roles
    if columns.options.roles.truth or not roles.answer or reading.layout == "nested":
        return
    for truth in (name for name in roles.truth if names.inner_key(name) in names.ANSWER_OR_TRUTH):
        numbers = {names.key(name).removeprefix(names.key(truth)) for name in roles.answer}
        first_of_family = all(map(str.isdecimal, numbers)) and (
            "." in roles.answer[0] or not numbers & {"0", "1"}
        )
        words = {*names.PERSON, *names.MODEL, *names.ANSWER}
        named = voter_columns.are_numbered(roles.answer) or all(
            words & names.words(one) for one in roles.answer
        )
        twin = names.inner_key(truth) == names.inner_key(roles.answer[0])  # 'ann.label'
        sure = "." in truth and (not twin or names.words(truth) & {*names.TRUTH})
        if not sure and (first_of_family or (reading.layout == "wide" and (twin or not named))):
            yield Fact("truth_or_voter", column=truth, voters=f"{truth},*")


def _other_items(columns: Columns, reading: Reading) -> Iterator[Fact]:
    roles = reading.roles
    if reading.layout != "long" or columns.has_truth or columns.options.roles.item or roles.voter:
        return
    for name in ids.crossing(columns, columns.key):
        if columns.goes_with(roles.voted[0], [name], roles.item) and _is_even(columns, [name]):
            yield Fact("other_item", column=name, item=roles.item)


def _is_even(columns: Columns, within: Sequence[str]) -> bool:
    """Whether most values have the same number of rows, as planned votes do."""
    sizes = columns.rows(within).hash_rows().unique_counts()
    return sizes.unique_counts().to_numpy().max() >= 0.8 * len(sizes)


def _splitting(columns: Columns, reading: Reading) -> Iterator[Fact]:
    """Judgements of several pairs of models, or turns, on one question are several items."""
    roles, key = reading.roles, columns.key
    if reading.layout != "long" or len(roles.item) > 1:
        return
    by_name = columns.unused(_SPLITTING_WORDS)

    def by_value(name: str) -> bool:
        own = [*key, name]
        return (
            not columns.is_unique(own, share=0.6)
            and _is_even(columns, own)
            and columns.goes_with(roles.voted[0], own, key)
        )

    found = [
        name
        for name in columns.singles(by_name if columns.has_truth else columns.unused())
        if names.inner_key(name) not in names.GROUP  # all rows are searched for those
        and names.last_word(name) not in (*names.ANSWER, *names.DETAIL, *names.SCORE)
        and not columns.is_fixed(name, key)
        and columns.distinct(name) <= columns.height / 3
        and not any(columns.share_among(name, [one]) for one in roles.voted)
        and (name in by_name or by_value(name))
    ]
    if found:
        yield Fact("several_items", columns=tuple(found), item=(*roles.item, *found))


def _marks(columns: Columns, reading: Reading) -> Iterator[Fact]:
    if columns.has_truth or reading.roles.correct or reading.layout not in ("long", "nested"):
        return
    nested = reading.layout == "nested"
    for name in columns.unused(() if nested else _MARK_WORDS):
        if columns.is_list(name) == nested and columns.holds_marks(name):
            yield Fact("unused_marks", column=name)


def _voters(columns: Columns, reading: Reading) -> Iterator[Fact]:
    """Voters come again on other items, and seldom on the same."""
    if reading.layout != "long" or reading.roles.voter or columns.is_unique(columns.key):
        return
    by_name = columns.unused({*names.PERSON, *names.RESPONDENT, "id"})
    for name in ids.crossing(columns, columns.key):
        if name in by_name or columns.text(name).str.contains(r"^\pL.{0,30}$").all():
            yield Fact("unused_voter", column=name)


def _truths(columns: Columns, reading: Reading) -> Iterator[Fact]:
    if reading.layout != "long" or columns.has_truth or reading.roles.correct:
        return
    for name in columns.singles(columns.unused()):
        fixed = columns.is_fixed(name, columns.key) and not names.words(name) & {*names.SUMMARY}
        if fixed and columns.agree(name, reading.roles.answer[0]):
            yield Fact("unused_truth", column=name)


def _weights(columns: Columns, reading: Reading) -> Iterator[Fact]:
    if not (reading.roles.item_weights or reading.roles.voter_weights):
        for name in columns.usual(names.WEIGHT)[:1]:
            yield Fact("unused_weight", column=name)


def find_statuses(columns: Columns) -> Names:
    words = {"status", "state", "review", "qc", *names.WITHDRAWN, *names.UPHELD}
    # A header in one letter case, such as 'assignmentstatus', does not show its words.
    run_together = [name for name in columns.unused() if names.key(name).endswith("status")]
    found = dict.fromkeys((*columns.unused(words), *run_together))
    return tuple(name for name in found if "." in name or not columns.is_list(name))
