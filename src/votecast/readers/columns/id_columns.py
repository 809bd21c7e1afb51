"""Which columns tell items, voters and models apart."""

from votecast.readers import names
from votecast.readers.columns.evidence import Evidence
from votecast.readers.columns.plan import Asked, Columns

_MOST_GROUPS = 100
_ITEM_NAMES = (names.ITEM, names.MAYBE_ITEM, names.LAST_RESORT_ITEM)
_NO_ITEMS = {*names.KNOWN, *names.DETAIL} - {*names.MAYBE_ITEM, "comment", "subject", "text"}
_ENOUGH_ROWS = 20  # for a column not to go with the truths by luck
_REPEATING = 0.7  # a column of items has fewer values than this for each row


def find_row_item(evidence: Evidence) -> Columns:
    """The item's column, where an item is expected to have one row."""
    return _by_name(evidence, long=False) or _first_if_ids(evidence)


def find_long_item(evidence: Evidence, asked: Asked) -> Columns:
    """The item's column, where an item is expected to have several rows."""
    truth = asked.truth or tuple(evidence.usual(names.TRUTH)[:1])
    voter = asked.voter or (*evidence.usual(names.PERSON), *evidence.usual(names.SAMPLE))
    usual = [name for vocabulary in _ITEM_NAMES for name in evidence.usual(vocabulary)]
    usual = [name for name in usual if not evidence.is_list(name)]
    if truth and len(usual) > 1 and evidence.head.height >= _ENOUGH_ROWS:
        fitting = [name for name in usual if _has_one_truth(evidence, name, truth)]
        if any(not evidence.is_unique([name], _REPEATING) for name in fitting):
            usual = fitting
    item = _by_name(evidence, long=True, among=usual)
    if item and (names.key(item[0]) in names.ITEM or not evidence.is_unique(item)):
        return item
    # What is named like an id may number the rows, while another column holds the items.
    others = [
        name
        for name in (*usual, *_other_ids(evidence, bool(voter)))
        if _gathers_votes(evidence, name, truth, [one for one in voter if one != name])
    ]
    if others and (truth or voter or evidence.grid.whole):
        return (_choose(evidence, others, long=True),)
    return item


def _has_one_truth(evidence: Evidence, name: str, truth: Columns) -> bool:
    groups = [one for one in evidence.usual(names.GROUP) if one != name]
    return evidence.is_fixed(truth[0], [name, *groups])


def _other_ids(evidence: Evidence, rated: bool) -> list[str]:
    """Such as 'tweet_id'. Where there are raters, a 'subject' is what they rate."""
    return [
        name
        for name in evidence.free
        if (names.last_word(name) == "id" or (rated and names.key(name) == "subject"))
        and names.key(name) not in names.MAYBE_ITEM
        and not names.words(name) & _NO_ITEMS
        and not evidence.is_list(name)
    ]


def _gathers_votes(evidence: Evidence, name: str, truth: Columns, voter: list[str]) -> bool:
    """Whether the rows with one value of a column could be the votes on one item."""
    if evidence.distinct([name]) == 1 or evidence.is_unique([name], _REPEATING):
        return False
    if voter and not evidence.is_unique([name, *voter], share=0.9):
        return False
    return not truth or evidence.is_fixed(truth[0], [name])


def _by_name(evidence: Evidence, long: bool, among: list[str] | None = None) -> Columns:
    for vocabulary in _ITEM_NAMES:
        columns = [name for name in evidence.usual(vocabulary) if not evidence.is_list(name)]
        columns = [name for name in columns if among is None or name in among]
        columns = [name for name in columns if not _names_the_benchmark(evidence, name, long)]
        if len(columns) > 1:
            return (_choose(evidence, columns, long),)
        if columns:
            return (columns[0],)
    return ()


def _names_the_benchmark(evidence: Evidence, name: str, long: bool) -> bool:
    """'task' is the item in a crowd's labels, and the benchmark in an evaluation."""
    if names.key(name) not in names.GROUP:
        return False
    others = set(evidence.usual((*names.MAYBE_ITEM, *names.LAST_RESORT_ITEM))) - {name}
    if not others:
        return False
    return evidence.distinct([name]) == 1 if long else not evidence.is_unique([name])


def _choose(evidence: Evidence, columns: list[str], long: bool) -> str:
    counts = {name: evidence.distinct([name]) for name in columns}
    repeating = [name for name in columns if counts[name] < evidence.head.height]
    columns = repeating if long and repeating else columns
    finest = max(columns, key=counts.__getitem__)
    for name in columns:
        twin = name != finest and names.key(name) == names.key(finest)
        crossing = names.key(name) not in names.GROUP and not evidence.is_fixed(name, [finest])
        if crossing or (twin and counts[name] != counts[finest]):
            raise evidence.ambiguous([finest, name], "the item's id", "item")
    return finest


def _first_if_ids(evidence: Evidence) -> Columns:
    """A first column of any name, if it has a value for each row that no other column has."""
    first, *others = evidence.grid.columns
    if first not in evidence.free or names.key(first) in names.KNOWN or evidence.is_list(first):
        return ()
    ids = evidence.text(first)
    if not others or ids.has_nulls() or not evidence.is_unique([first]):
        return ()
    if names.is_unnamed(first) or names.key(first) == "name":
        return (first,)
    if names.stem(first) is not None and names.stem(first) in map(names.stem, others):
        return ()
    agreeing = max((ids == evidence.text(name)).sum() for name in others[:50])
    return (first,) if agreeing <= 0.02 * len(ids) + (len(ids) >= 10) * 2 else ()


def find_voter(evidence: Evidence, item: Columns) -> Columns:
    people, samples = evidence.usual(names.PERSON), evidence.usual(names.SAMPLE)
    plural = evidence.usual([f"{name}s" for name in names.PERSON])
    people += [name for name in plural if evidence.is_list(name)]
    columns = [*people, *samples]
    if len(columns) > 1:
        if len(people) > 1 and names.key(people[0]) == names.key(people[1]):
            raise evidence.ambiguous(people[:2], "the voter", "voter")
        varying = (
            name for name in columns if evidence.is_list(name) or not evidence.is_fixed(name, item)
        )
        return (next(varying, columns[0]),)
    return tuple(columns)


def find_suspects(evidence: Evidence, found: Asked, long: bool) -> Columns:
    """Unused columns that may name models or subjects: by their name, or by explaining repeats."""
    free = [name for name in evidence.free if not evidence.is_list(name)]
    keys = {name: {names.key(name), names.key(name.rpartition(".")[2])} for name in free}
    suspects = [name for name in free if keys[name] & set(names.GROUP)]
    unknown = [name for name in free if not keys[name] & {*names.KNOWN, *names.DETAIL}]
    voter = [name for name in found.voter if not evidence.is_list(name)]
    once = [*found.item, *found.by, *voter, *suspects]
    if unknown and found.item and (voter or not long) and not evidence.is_unique(once, share=0.75):
        few = min(_MOST_GROUPS, evidence.head.height // 2)
        unknown = [name for name in unknown[:50] if evidence.distinct([name]) <= few]
        suspects += [name for name in unknown if evidence.is_unique([*once, name])]
    return tuple(suspects)
