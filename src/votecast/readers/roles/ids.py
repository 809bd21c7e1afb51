"""Which columns tell items, voters and models apart."""

from collections.abc import Sequence

import polars as pl

from votecast.base.errors import Question, VotecastError
from votecast.base.notes import Fact
from votecast.readers import names
from votecast.readers.roles.answers import named
from votecast.readers.roles.columns import PLAINLY, Columns, leaning, plain_text
from votecast.readers.roles.roles import Names, Roles

_MOST_GROUPS = 100
_ITEM_NAMES = (names.ITEM, names.MAYBE_ITEM, names.LAST_RESORT_ITEM)
_NO_ITEMS = {*names.KNOWN, *names.DETAIL} - {*names.MAYBE_ITEM, "comment", "subject", "text"}
_ENOUGH_ROWS = 20  # for a column not to go with the truths by luck
_REPEATING = 0.7  # a column of items has fewer values than this for each row


def find_item(columns: Columns) -> Names:
    roles = columns.roles
    voted = roles.voted or named(columns)
    if has_voter(columns) or (
        voted and len(roles.voted) < 2 and columns.singles(voted) == [*voted]
    ):
        item = _long_item(columns) or (() if voted else row_item(columns))
    else:
        item = row_item(columns)
    truths = columns.options.truths
    if truths is None or any(_with_truth(columns, name) for name in item):
        return item
    if not (columns.grid.whole or columns.is_unique(item)):
        return item  # the items that have truths may come further down
    others = [name for name in columns.unused() if names.key(name) not in names.ANSWER]
    shared = {name: _with_truth(columns, name) for name in columns.singles(others)}
    best = max(shared, key=shared.__getitem__, default="")
    fits = best and 2 * shared[best] >= min(columns.distinct(best), len(truths))
    return (best,) if fits else item


def _in_truths(columns: Columns, values: pl.Series) -> int:
    """How many of these distinct values are ids in the truth file."""
    truths = () if columns.options.truths is None else columns.options.truths
    return max((int(values.is_in(plain_text(ids).implode()).sum()) for ids in truths), default=0)


def _with_truth(columns: Columns, name: str) -> int:
    return _in_truths(columns, columns.values(name).unique())


def truths_name_the_columns(columns: Columns, item: Names) -> bool:
    """Whether the truth file's ids are the columns' names, or the inner keys, and no row's id."""
    if not columns.options.has_truth_file or any(_with_truth(columns, one) for one in item):
        return False
    keys = [columns.values(name).unique() for name in inner_keys(columns)]
    titles = pl.Series(map(names.item_in, (*columns.roles.answer, *columns.free)), dtype=pl.String)
    titles = keys[0] if keys else plain_text(titles)
    if not columns.grid.whole:  # sample numbers may equal the ids of rows further down
        titles = titles.filter(~titles.str.contains("^[0-9]+$"))
    return _in_truths(columns, titles) > 1


def inner_keys(columns: Columns) -> list[str]:
    """The list that tells a row's votes apart: the keys of an object, or the ids of its members."""
    usual = ("voter", *names.ITEM, *names.MAYBE_ITEM)
    lists = [name for name in columns.head if "." in name and columns.head[name].dtype == pl.List]
    return [name for key in usual for name in lists if names.inner_key(name) == key][:1]


def row_voter(columns: Columns) -> Names:
    """The voter's column, where a voter has one row."""
    people = columns.singles(columns.usual(names.PERSON, names.MODEL, names.RESPONDENT))
    return tuple([name for name in people if columns.distinct(name) > 1][:1]) or row_item(columns)


def row_item(columns: Columns) -> Names:
    """The item's column, where an item is expected to have one row."""
    return _by_name(columns, _named_like_items(columns), long=False) or _first_if_ids(columns)


def _named_like_items(columns: Columns) -> list[str]:
    usual = columns.singles(name for words in _ITEM_NAMES for name in columns.usual(words))
    return [name for name in usual if not _is_measurement(columns, name)]


def _is_measurement(columns: Columns, name: str) -> bool:
    """Numbers under a name such as 'tokens.prompt', or a column of fractions."""
    by_name = not names.words(name).isdisjoint(names.MEASUREMENT)
    numbers = columns.text(name).str.contains(r"^[0-9.]+$" if by_name else r"^-?[0-9]+\.[0-9]{3,}$")
    return names.key(name) not in (*names.ITEM, "id") and 2 * numbers.sum() > len(numbers)


def _long_item(columns: Columns) -> Names:
    """The item's column, where an item is expected to have several rows."""
    truth = columns.roles.truth or tuple(columns.usual(names.TRUTH)[:1])
    voter = columns.roles.voter or (*_people(columns), *columns.usual(names.SAMPLE))
    usual = _named_like_items(columns)

    def has_one_truth(name: str) -> bool:
        return all(columns.is_fixed(one, [name, *columns.usual(names.GROUP)]) for one in truth)

    def gathers_votes(name: str) -> bool:
        voters = [one for one in voter if one != name]
        return (
            columns.distinct(name) > 1
            and not columns.is_unique([name], _REPEATING)
            and (not voters or columns.is_unique([name, *voters], share=0.9))
            and all(columns.is_fixed(one, [name]) for one in truth)
        )

    if truth and len(usual) > 1 and columns.height >= _ENOUGH_ROWS:
        fitting = list(filter(has_one_truth, usual))
        if any(not columns.is_unique([name], _REPEATING) for name in fitting):
            usual = fitting
    item = _by_name(columns, usual, long=True)
    key = names.key(item[0]) if item else ""
    repeats = bool(item) and not columns.is_unique(item)
    if key in names.ITEM:
        return item
    # What is named like an id may number the rows or each item's samples, while another column
    # holds the items.
    others = [*usual, *_other_ids(columns, bool(voter))]
    if repeats:
        one_truth = has_one_truth(item[0])
        numbering = key in (*names.SAMPLE, "idx", "index", "no")
        if (one_truth and truth) or not (numbering or (key == "id" and truth)):
            return item
        others += crossing(columns, item)
        if one_truth:
            voted = [*(columns.roles.voted or named(columns))][:1]
            others = [
                name
                for name in others
                if any(columns.goes_with(answer, [name], item) for answer in voted)
            ]
    others = list(filter(gathers_votes, dict.fromkeys(others)))
    if others and (truth or voter or columns.grid.whole):
        return (_choose(columns, others, long=True),)
    return item


def crossing(columns: Columns, item: Sequence[str]) -> list[str]:
    """Free columns of no known meaning whose values come again on other items, not on the same."""
    return [
        name
        for name in columns.singles(columns.unused())
        if names.inner_key(name) not in _NO_ITEMS - {"name"}
        and 1 < columns.distinct(name) <= columns.height / 2
        and columns.is_unique([*item, name], share=0.95)
    ]


def _other_ids(columns: Columns, rated: bool) -> list[str]:
    """Such as 'tweet_id'. Where there are raters, a 'subject' is what they rate."""
    return columns.singles(
        name
        for name in columns.free
        if (names.last_word(name) == "id" or (rated and names.key(name) == "subject"))
        and names.key(name) not in names.MAYBE_ITEM
        and not names.words(name) & _NO_ITEMS
    )


def _by_name(columns: Columns, among: list[str], long: bool) -> Names:
    for vocabulary in _ITEM_NAMES:
        found = [name for name in columns.usual(vocabulary) if name in among]
        if found := [name for name in found if not _names_the_benchmark(columns, name, long)]:
            return (_choose(columns, found, long),)
    return ()


def _names_the_benchmark(columns: Columns, name: str, long: bool) -> bool:
    """'task' is the item in a crowd's labels, and the benchmark in an evaluation."""
    others = set(columns.usual(names.MAYBE_ITEM, names.LAST_RESORT_ITEM)) - {name}
    if names.key(name) not in names.GROUP or not others:
        return False
    return columns.distinct(name) == 1 if long else not columns.is_unique([name])


def _choose(columns: Columns, found: list[str], long: bool) -> str:
    counts = {name: columns.distinct(name) for name in found}
    found = [name for name in found if long and counts[name] < columns.height] or found
    finest = max(found, key=counts.__getitem__)
    for name in found:
        twin = name != finest and names.key(name) == names.key(finest)
        crossing = names.key(name) not in names.GROUP and not columns.is_fixed(name, [finest])
        if crossing or (twin and counts[name] != counts[finest]):
            raise columns.ambiguous([finest, name], "the item's id", "item")
    return finest


def _first_if_ids(columns: Columns) -> Names:
    """A first column of any name, if it has a value for each row that no other column has."""
    first, *others = columns.head
    if first not in columns.free or names.key(first) in names.KNOWN or columns.is_list(first):
        return ()
    ids = columns.text(first)
    if not others or ids.has_nulls() or not columns.is_unique([first]):
        return ()
    if names.is_unnamed(first) or names.key(first) == "name":
        return (first,)
    in_family = names.stem(first) is not None and names.stem(first) in map(names.stem, others)
    if in_family or _is_measurement(columns, first):
        return ()
    agreeing = max((ids == columns.text(name)).sum() for name in others[:50])
    return (first,) if agreeing <= 0.02 * len(ids) + (len(ids) >= 10) * 2 else ()


def _people(columns: Columns) -> list[str]:
    """A 'hypothesis' or a 'user' that holds sentences, or each item's own text, is no voter."""
    item = columns.roles.item
    repeats = not columns.is_unique(item, _REPEATING)
    return [
        name
        for name in columns.usual(names.PERSON)
        if columns.share(name, r" .* .* ") < 0.8
        and not (repeats and columns.share(name, " ") > 0.8 and _is_the_items(columns, name))
    ]


def _is_the_items(columns: Columns, name: str) -> bool:
    return columns.distinct(name) > 1 and columns.is_fixed(name, columns.roles.item)


def has_voter(columns: Columns) -> bool:
    return bool(
        columns.singles((*columns.roles.voter, *_people(columns), *columns.usual(names.SAMPLE)))
    )


def find_voter(columns: Columns) -> Names:
    plural = columns.usual([f"{name}s" for name in names.PERSON])
    people = [*_people(columns), *filter(columns.is_list, plural)]
    if len(people) > 1 and names.key(people[0]) == names.key(people[1]):
        raise columns.ambiguous(people[:2], "the voter", "voter")
    found = [*people, *columns.usual(names.SAMPLE)]
    item = columns.roles.item
    varying = (name for name in found if columns.is_list(name) or not columns.is_fixed(name, item))
    return (next(varying, found[0]),) if len(found) > 1 else tuple(found)


def find_groupings(columns: Columns, long: bool) -> Names:
    """Unused columns that may name models or subjects: by their name, or by explaining repeats."""
    roles = columns.roles
    keys = {name: {names.key(name), names.inner_key(name)} for name in columns.free}
    found = columns.singles(name for name in keys if not keys[name].isdisjoint(names.GROUP))
    voter = columns.singles(roles.voter)
    once = [*roles.item, *roles.by, *voter, *found]
    if roles.item and (voter or not long) and not columns.is_unique(once, share=0.75):
        known = {*names.KNOWN, *names.DETAIL}
        few = min(_MOST_GROUPS, columns.height // 2)
        unknown = columns.singles([name for name in keys if not keys[name] & known][:50])
        unknown = [name for name in unknown if columns.distinct(name) <= few]
        found += [name for name in unknown if columns.is_unique([*once, name])]
    return tuple(found)


def by_position(columns: Columns) -> Roles:
    """The roles of columns without names: the usual order, if the first rows bear it out."""
    asked, name = columns.options.roles, columns.grid.name
    if asked.item or asked.voter or asked.truth:
        raise VotecastError(
            f"{name}: name the answers' column too, with --answer. {columns.listing}"
        )
    used = [one for one in columns.free if columns.text(one).count()]
    shared = [_with_truth(columns, one) for one in used[:2]]
    if len(used) > 2 and shared[0] < shared[1] and (columns.grid.whole or not shared[0]):
        used[:2], shared = used[1::-1], shared[::-1]
    order = _order(columns, used) if 2 <= len(used) <= 4 else ()
    if not order:
        raise VotecastError(
            f"{name} seems to have no header, and its values do not show what its {len(used)} "
            "columns mean. Name them by number, as in --item 1 --voter 2 --answer 3 --truth 4, "
            "or with a column for each voter as in --item 1 --truth 2 --answer '*'. If its first "
            "row does hold names, use --header."
        )
    if (
        order[1:] == ("voter", "answer")
        and shared[0] <= shared[1]
        and _seem_swapped(columns, *used)
    ):
        first, second, last = (str([*columns.head].index(one) + 1) for one in used)
        raise Question(
            f"{name} has no header, and its values do not show which column holds the items.",
            {
                f"for items in column {item}": ["--item", item, "--voter", voter, "--answer", last]
                for item, voter in ((first, second), (second, first))
            },
        )
    columns.facts.append(Fact("roles_by_position"))
    return Roles(**{role: (one,) for role, one in zip(order, used, strict=True)})


def _order(columns: Columns, used: list[str]) -> Names:
    item, second, *rest = used
    if columns.is_unique([item]) and columns.grid.whole:
        return ()
    if not rest:
        return ("item", "answer")

    def equal_to_last(name: str) -> int:
        return int((columns.text(name) == columns.text(used[-1])).sum())

    second_is_voter = columns.is_unique([item, second], share=0.9)
    last_is_truth = columns.is_fixed(used[-1], [item])
    if len(rest) == 2:
        fits = second_is_voter and last_is_truth and equal_to_last(rest[0]) > equal_to_last(second)
        return ("item", "voter", "answer", "truth") if fits else ()
    if last_is_truth and equal_to_last(second):
        return () if second_is_voter else ("item", "answer", "truth")
    return ("item", "voter", "answer") if second_is_voter else ()


def _seem_swapped(columns: Columns, item: str, voter: str, answer: str) -> bool:
    """Answers go with the item more than with the voter, and items get like numbers of votes."""
    items, voters = (columns.text(name).unique_counts() for name in (item, voter))
    even = voters.n_unique() == 1 < items.n_unique() and len(voters) > len(items)
    alike = leaning(columns.text(answer), columns.text(voter), columns.text(item), gap=0)
    return alike > 1 or (columns.height >= 50 and alike > (-PLAINLY if even else 0))
