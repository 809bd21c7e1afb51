"""Which column holds the answers, and which the truth, where names alone do not say.

'answer' and 'label' name the vote in a crowd's file and the truth in a benchmark's. A truth is
the same in all of an item's rows.
"""

from dataclasses import replace

import polars as pl

from votecast.base.errors import Question
from votecast.base.text import quoted
from votecast.readers import names
from votecast.readers.roles.columns import Columns
from votecast.readers.roles.roles import Layout, Names
from votecast.readers.values.numbers import NUMBER_OR_MISSING

_TEXT_IN_OBJECTS = ("text", "content", "value")  # as in samples: [{"text": ...}, ...]
_NO_ANSWERS = {*names.ITEM, *names.PERSON, *names.SAMPLE, *names.OTHER_TRUTH, *names.MAYBE_MARK}
_ASIDES = {*names.SUMMARY, *names.MARK, "id", "tokens", "time"}
_NO_VOTES = {*names.TRUTH, *names.MARK, "choices", "possible", "accepted", "valid", "wrong"}
_NO_VOTES |= {"acceptable", "alternative", "incorrect", "candidate", "true"}
_SEPARATED = {"|": r"\|", ";": ";", ",": ",", " ": r"^\S{1,12}( \S{1,12})+$"}


def named(columns: Columns) -> list[str]:
    """The free columns that are named like answers."""
    return columns.usual(names.ANSWER, names.ANSWER_LISTS)


def graded(columns: Columns) -> list[str]:
    """A column such as 'score', if it holds only right/wrong marks."""
    return list(filter(columns.holds_marks, columns.usual(names.MAYBE_MARK)))[:1]


def holds_measures(columns: Columns, name: str, role: str) -> bool:
    """A score of 0 or 1 is a verdict, and would give the truth away."""
    numeric = columns.values(name).drop_nulls().str.contains(NUMBER_OR_MISSING)
    return 2 * numeric.sum() > len(numeric) and not (role == "score" and columns.holds_marks(name))


def named_truth(columns: Columns) -> list[str]:
    found = columns.usual(names.TRUTH)
    if not found or names.key(found[0]) in names.ACTUAL:
        found += columns.usual(names.OTHER_TRUTH)
    if any("expected" in names.words(name) for name in found):
        found = [name for name in found if names.key(name) not in names.ACTUAL]
    if rivals := [name for name in found[1:] if not columns.are_equal(name, found[0])]:
        key = names.key(found[0])
        if key in map(names.key, rivals) or key not in ("truth", "groundtruth"):
            raise columns.ambiguous([found[0], *rivals], "the truth", "truth")
    return found[:1]


def maybe_truths(columns: Columns, more: Names = ()) -> list[str]:
    """'y' is the truth, except beside 'x' or 'z'."""
    lettered = {"x", "z"} & set(map(names.key, columns.head))
    found = columns.usual(names.MAYBE_TRUTH, more)
    return [name for name in found if not (lettered and names.key(name) == "y")]


def fixed_truth(columns: Columns) -> list[str]:
    """Beside the answers, a column that may be the truth is one if it stays within each item."""
    found = [*columns.usual(names.ANSWER_OR_TRUTH), *maybe_truths(columns)]
    found = [name for name in found if "." not in name or not columns.is_list(name)]
    marks = columns.singles(columns.usual(("correct", "right")))
    found += [name for name in marks if not _is_verdict(columns, name)]
    return [name for name in found if columns.is_fixed(name, columns.key)][:1]


def _is_verdict(columns: Columns, name: str) -> bool:
    """Marks that look like the answers, and stay while an item's answers change, are truths."""
    answer = columns.roles.answer[0]
    return columns.holds_marks(name) and (
        (not columns.is_list(answer) and columns.is_fixed(answer, columns.key))
        or columns.share_among(name, [answer]) < 1
    )


def single_columns(columns: Columns) -> list[str]:
    """The columns that could hold one vote in each row."""
    found, key = named(columns), columns.key
    if len(found) > 1:
        varying = [name for name in found if not columns.is_fixed(name, key)]
        found = varying or [name for name in found if not is_doubtful(name)] or found
    may_be_truths = all(is_doubtful(name) and columns.is_fixed(name, key) for name in found)
    if not found or (may_be_truths and not columns.has_truth):
        if unusual := _unusual(columns, columns.roles.truth or tuple(found[:1])):
            return unusual
        # One answer has one verdict, so marks that change beside it belong to other answers.
        marks = filter(columns.holds_marks, (*columns.usual(names.MARK), *graded(columns)))
        if any(columns.is_list(name) or not columns.is_fixed(name, key) for name in marks):
            found = []
    return found or _only_other(columns)


def _unusual(columns: Columns, truth: Names) -> list[str]:
    """Columns of no usual name with a vote in each row: 'llm_answer', or one like the truth."""
    key = columns.key
    found = [
        name
        for name in columns.singles(columns.free)
        if not (name in truth or columns.head[name].dtype.is_nested() or names.is_unnamed(name))
        and names.key(name) not in _NO_ANSWERS
        and not (names.words(name) & _ASIDES and not _is_a_judges_verdict(columns, name, truth))
    ]
    if repeats := not columns.is_unique(key):
        found = [name for name in found if not columns.is_fixed(name, key)]
    tests = (
        lambda name: names.last_word(name) in names.ANSWER or names.key(name) in names.ACTUAL,
        lambda name: any(columns.agree(name, one) for one in truth),
        lambda name: repeats and columns.holds_responses(name),
        lambda name: any(names.last_word(name) == names.last_word(one) for one in truth),
        lambda name: (
            _is_a_judges_verdict(columns, name, truth)
            and any(columns.share_among(name, [one]) for one in truth)
        ),
    )
    return next(filter(None, (list(filter(test, found)) for test in tests)), [])


def _is_a_judges_verdict(columns: Columns, name: str, truth: Names) -> bool:
    """A 'verdict' of yes or no is a mark, unless it goes with truths of yes or no."""
    return names.last_word(name) in ("verdict", "winner") and (
        not columns.holds_marks(name) or any(columns.agree(name, one) for one in truth)
    )


def _only_other(columns: Columns) -> list[str]:
    """Beside an item and its rater, a single other column can only be what they said."""
    roles = columns.roles
    rater = roles.voter or columns.usual(names.PERSON)[:1]
    others = [one for one in columns.free if one not in rater and not names.is_unnamed(one)]
    if (*roles.item, *rater) == ("id", "annotator") and len(others) > 1:
        # Label Studio repeats a task's data beside each of its answers.
        others = [one for one in others if not columns.is_fixed(one, columns.key)]
        others = [one for one in others if one not in ("created_at", "updated_at", "lead_time")]
    if not (roles.item and rater and len(others) == 1) or columns.usual(names.MARK):
        return []
    if graded(columns) and not columns.options.has_truth_file:
        if any(map(columns.holds_marks, roles.truth)):
            raise Question(
                f"{columns.grid.name}: the column {quoted(others[0])} could hold answers or "
                "right/wrong marks.",
                {"for answers": ["--answer", *others], "for marks": ["--correct", *others]},
            )
        return []
    return [] if names.key(others[0]) in names.DETAIL else others


def best(columns: Columns, found: list[str]) -> str:
    """Extracted answers come before whole replies, unless the user asked for an extraction."""
    raw = list(filter(_is_raw, found))
    short = [name for name in found if name not in raw]
    extracted = [name for name in short if _singular(name) in names.EXTRACTED]
    found = (raw if columns.options.extract else []) or extracted or short or raw
    if not all(columns.are_equal(name, found[0]) for name in found[1:]):
        raise columns.ambiguous(found, "the answers", "answer")
    return found[0]


def _is_raw(name: str) -> bool:
    spellings = (_singular(name), names.last_word(name).removesuffix("s"))
    return _singular(name) in _TEXT_IN_OBJECTS or any(one in names.RAW for one in spellings)


def list_columns(columns: Columns) -> list[str]:
    """The columns that hold several votes in a cell. One of them may turn out to be the truth."""
    inner = [name for name in columns.free if "." in name and columns.is_list(name)]
    inner = [name for name in inner if _singular(name) in names.ANSWER] or [
        name
        for name in inner
        if _singular(name) in _TEXT_IN_OBJECTS
        and names.key(name.partition(".")[0]) in names.ANSWER_LISTS
    ]
    found = [
        name for name in dict.fromkeys((*named(columns), *inner)) if holds_votes(columns, name)
    ]
    found = [name for name in found if not _are_options(columns, name)]
    if all(names.key(name) == "choices" for name in found):
        found = _unusual_lists(columns) or found
    found = [name for name in found if names.key(name) != "choices"] or found
    if found and not columns.roles.truth:
        columns.give("truth", _accepted_truths(columns, found))
    return [name for name in found if name in columns.free]


def _are_options(columns: Columns, name: str) -> bool:
    """'choices' beside a single answer are what the question offers."""
    singles, key = columns.singles(named(columns)), columns.key
    if names.key(name) not in ("choices", "candidates") or not singles:
        return False
    if names.key(name) == "choices" and (columns.roles.truth or not all(map(is_doubtful, singles))):
        return True
    return not columns.is_unique(key) and columns.is_fixed(name, key)


def _unusual_lists(columns: Columns) -> list[str]:
    """Lists such as 'sampled_answers' and 'attempts', in a table with a row for each item."""
    return [
        name
        for name in columns.free
        if names.last_word(name) in names.LIST_WORDS
        and not names.words(name) & _NO_VOTES
        and columns.is_list(name)
        and columns.is_unique(columns.key)
    ]


def holds_votes(columns: Columns, name: str) -> bool:
    """Whether a column's lists are several votes, and not one answer such as '[1, 2]'."""
    roles, key = columns.roles, columns.key
    plural = names.key(name) in names.ANSWER_LISTS or "." in name
    # A row for each item and model is a row for each item, whichever role the model has.
    key += tuple(
        one for one in roles.voter if key and names.inner_key(one) in (*names.MODEL, "file")
    )
    list_truth = any(map(columns.is_list, roles.truth))
    if not columns.is_list(name):
        separated = names.key(name) in names.ANSWER_LISTS and list_separator(columns, name)
        return bool(separated) and columns.is_unique(key)
    if key and columns.is_unique(columns.key):
        return True
    if columns.singles((*roles.voter, *columns.usual(names.PERSON))):
        # What one voter says is one answer, unless the truth is one of its members.
        if roles.truth and not list_truth:
            return columns.share_among(roles.truth[0], [name]) >= 0.25
        # A voter's 'labels' may be a set or a sequence; 'answers' that repeat are samples.
        members = columns.text(name).str.split(",").list
        repeating = 2 * (members.n_unique() < members.len()).sum() > columns.height
        sampled = repeating and names.key(name) not in ("labels", "annotations", "ratings")
        return plural and not list_truth and (key != columns.key or (sampled and bool(roles.voter)))
    if list_truth and not plural:
        return False
    return plural or not key or columns.head[name].dtype != pl.String


def _accepted_truths(columns: Columns, lists: list[str]) -> list[str]:
    """'answers' are truths beside 'predictions', or beside texts that they did not come from."""
    doubtful = [name for name in lists if is_doubtful(name) and "." not in name]
    singles = [name for name in named(columns) if name not in lists]
    others = [name for name in lists if name not in doubtful]
    if not doubtful or any(map(is_doubtful, singles)):
        return []
    if others:
        return [] if _extracted_from(columns, doubtful[0], others[0]) else doubtful[:1]
    if singles:
        return [] if columns.is_unique(columns.key) else doubtful[:1]
    singular = [name for name in doubtful if names.key(name) not in names.ANSWER_LISTS]
    return singular[:1] if len(doubtful) > 1 else []


def _extracted_from(columns: Columns, answers: str, texts: str) -> bool:
    raw = _singular(texts) in (*names.RAW, "sample", "rollout", *_TEXT_IN_OBJECTS)
    if not raw or names.key(answers) not in names.ANSWER_LISTS:
        return False
    one, other = columns.head[answers], columns.head[texts]
    lists = one.dtype == pl.List and other.dtype == pl.List
    return not lists or bool((one.list.len() == other.list.len()).all())


def find_counts(columns: Columns, layout: Layout) -> None:
    """Give the role `count` to a column that says how many votes an answer stands for."""
    roles, counts = columns.roles, columns.usual(names.COUNT)
    if layout == "long" and not roles.voter:
        counts = columns.singles(counts)
        if not columns.is_unique(columns.key):  # as R's count() names it
            counts += [name for name in columns.usual(("n",)) if columns.distinct(name) > 1]
        if counts and columns.is_unique([*columns.key, *roles.voted]):
            columns.give("count", counts[:1])
    if layout == "nested" and roles.answer:
        outer = roles.answer[0].rpartition(".")[0]
        beside = [one for one in filter(columns.is_list, counts) if one.rpartition(".")[0] == outer]
        columns.give("count", beside[:1])
        by_voter = roles.voter == (f"{outer}.voter",) and not columns.options.roles.voter
        if by_voter and roles.truth and not columns.roles.count and _keys_are_answers(columns):
            columns.roles = replace(roles, answer=roles.voter, voter=(), count=roles.answer)


def _keys_are_answers(columns: Columns) -> bool:
    """{"A": 3, "B": 1} counts answers, where {"ann": 3, "bob": 1} names voters."""
    roles = columns.roles
    truths = columns.text(roles.truth[0])
    keys, values = (columns.text(one[0]).str.split(",") for one in (roles.voter, roles.answer))
    in_keys, in_values = (int(one.list.contains(truths).sum()) for one in (keys, values))
    whole = values.explode().str.contains("^[0-9]+$").all()
    return whole and in_keys > in_values and 2 * in_keys >= truths.count()


def list_separator(columns: Columns, name: str) -> str | None:
    """The mark between the answers in cells such as 'A|B|A'."""
    shares = ((mark, columns.share(name, pattern)) for mark, pattern in _SEPARATED.items())
    return next((mark for mark, share in shares if share >= 0.7), None)


def is_doubtful(name: str) -> bool:
    return _singular(name) in names.ANSWER_OR_TRUTH


def _singular(name: str) -> str:
    key = names.inner_key(name)
    return key[:-1] if key in names.ANSWER_LISTS else key
