"""Which column holds the answers, and which the truth, where names alone do not say.

'answer' and 'label' name the vote in a crowd's file and the truth in a benchmark's. A truth is
the same in all of an item's rows. `key` is the columns that tell items apart.
"""

import polars as pl

from votecast.readers import names
from votecast.readers.columns.evidence import Evidence
from votecast.readers.columns.plan import Asked, Columns

_TEXT_IN_OBJECTS = ("text", "content", "value")  # as in samples: [{"text": ...}, ...]
_NO_ANSWERS = {*names.ITEM, *names.PERSON, *names.SAMPLE, *names.OTHER_TRUTH, *names.MAYBE_MARK}
_ASIDES = {*names.SUMMARY, *names.MARK, "id", "tokens", "time"}
_NO_VOTES = {*names.TRUTH, *names.MARK, "choices", "possible", "accepted", "valid", "wrong"}
_NO_VOTES |= {"acceptable", "alternative", "incorrect", "candidate", "true"}
_SEPARATED = {"|": r"\|", ";": ";", ",": ",", " ": r"^\S{1,12}( \S{1,12})+$"}


def answer_names(evidence: Evidence) -> list[str]:
    return evidence.usual((*names.ANSWER, *names.ANSWER_LISTS))


def sure_truth(evidence: Evidence) -> list[str]:
    columns = evidence.usual(names.TRUTH)
    if not columns or names.key(columns[0]) in names.ACTUAL:
        columns += evidence.usual(names.OTHER_TRUTH)
    if any("expected" in names.words(name) for name in columns):
        columns = [name for name in columns if names.key(name) not in names.ACTUAL]
    if len(columns) > 1:
        first = columns[0]
        rivals = [name for name in columns if not evidence.are_equal(name, first)]
        twins = names.key(first) in map(names.key, rivals)
        if rivals and (twins or names.key(first) not in ("truth", "groundtruth")):
            raise evidence.ambiguous([first, *rivals], "the truth", "truth")
    return columns[:1]


def maybe_truths(evidence: Evidence, more: Columns = ()) -> list[str]:
    """'y' is the truth, except beside 'x' or 'z'."""
    lettered = {"x", "z"} & set(map(names.key, evidence.grid.columns))
    columns = evidence.usual((*names.MAYBE_TRUTH, *more))
    return [name for name in columns if not (lettered and names.key(name) == "y")]


def doubtful_truth(evidence: Evidence, answer: str, key: Columns) -> list[str]:
    columns = [*evidence.usual(names.ANSWER_OR_TRUTH), *maybe_truths(evidence)]
    columns = [name for name in columns if "." not in name or not evidence.is_list(name)]
    columns += [
        name
        for name in evidence.usual(("correct", "right"))
        if not evidence.is_list(name) and not _is_verdict(evidence, name, answer, key)
    ]
    return [name for name in columns if evidence.is_fixed(name, key)][:1]


def _is_verdict(evidence: Evidence, name: str, answer: str, key: Columns) -> bool:
    """Marks that look like the answers, and stay while an item's answers change, are truths."""
    if not evidence.holds_marks(name):
        return False
    answers = evidence.text(answer)
    if evidence.is_list(answer):
        answers = answers.str.extract_all(r"\w+").explode()
    elif evidence.is_fixed(answer, key):
        return True
    return not evidence.text(name).is_in(answers.unique().implode()).all()


def without_truths(evidence: Evidence, columns: list[str], key: Columns) -> list[str]:
    """Of the columns that are named like answers, those that hold votes."""
    if len(columns) == 1:
        return columns
    varying = [name for name in columns if not evidence.is_fixed(name, key)]
    return varying or [name for name in columns if not is_doubtful(name)] or columns


def unusual_answers(evidence: Evidence, truth: Columns, key: Columns) -> list[str]:
    """Columns of no usual name with a vote in each row: 'llm_answer', or one like the truth."""
    columns = [
        name
        for name in evidence.free
        if name not in truth
        and not (evidence.is_list(name) or evidence.head[name].dtype.is_nested())
        and not (names.key(name) in _NO_ANSWERS or names.words(name) & _ASIDES)
        and not names.is_unnamed(name)
    ]
    if not evidence.is_unique(key):
        columns = [name for name in columns if not evidence.is_fixed(name, key)]
    tests = (
        lambda name: names.last_word(name) in names.ANSWER or names.key(name) in names.ACTUAL,
        lambda name: any(evidence.agree(name, one) for one in truth),
        lambda name: not evidence.is_unique(key) and evidence.holds_responses(name),
    )
    return next(filter(None, (list(filter(test, columns)) for test in tests)), [])


def best_answer(evidence: Evidence, columns: list[str], extracting: bool) -> str:
    raw = [name for name in columns if _is_raw(name)]
    short = [name for name in columns if name not in raw]
    extracted = [name for name in short if _singular(name) in names.EXTRACTED]
    best = (raw if extracting else []) or extracted or short or raw
    if not all(evidence.are_equal(name, best[0]) for name in best[1:]):
        raise evidence.ambiguous(best, "the answers", "answer")
    return best[0]


def _is_raw(name: str) -> bool:
    spellings = (_singular(name), names.last_word(name).removesuffix("s"))
    return _singular(name) in _TEXT_IN_OBJECTS or any(one in names.RAW for one in spellings)


def list_columns(evidence: Evidence, found: Asked, key: Columns) -> list[str]:
    """The columns that hold several votes in a cell."""
    inner = [name for name in evidence.free if "." in name and evidence.is_list(name)]
    inner = [name for name in inner if _singular(name) in names.ANSWER] or [
        name
        for name in inner
        if _singular(name) in _TEXT_IN_OBJECTS
        and names.key(name.partition(".")[0]) in names.ANSWER_LISTS
    ]
    columns = dict.fromkeys((*answer_names(evidence), *inner))
    lists = [name for name in columns if holds_votes(evidence, name, found, key)]
    votes = [name for name in lists if not _are_options(evidence, name, found, key)]
    if all(names.key(name) == "choices" for name in votes):
        votes = _unusual_lists(evidence, key) or votes
    return [name for name in votes if names.key(name) != "choices"] or votes


def _are_options(evidence: Evidence, name: str, found: Asked, key: Columns) -> bool:
    """'choices' beside a single answer are what the question offers."""
    if names.key(name) not in ("choices", "candidates"):
        return False
    singles = [one for one in answer_names(evidence) if not evidence.is_list(one)]
    if names.key(name) == "choices" and (found.truth or not all(map(is_doubtful, singles))):
        return bool(singles)
    return bool(singles) and not evidence.is_unique(key) and evidence.is_fixed(name, key)


def _unusual_lists(evidence: Evidence, key: Columns) -> list[str]:
    """Lists such as 'sampled_answers' and 'attempts', in a table with a row for each item."""
    return [
        name
        for name in evidence.free
        if names.last_word(name) in (*names.ANSWER_LISTS, *names.ANSWER, *names.OTHER_LISTS)
        and not names.words(name) & _NO_VOTES
        and evidence.is_list(name)
        and evidence.is_unique(key)
    ]


def holds_votes(evidence: Evidence, name: str, found: Asked, key: Columns) -> bool:
    """Whether a column's lists are several votes, and not one answer such as '[1, 2]'."""
    plural = names.key(name) in names.ANSWER_LISTS or "." in name
    if not evidence.is_list(name):
        separated = names.key(name) in names.ANSWER_LISTS and list_separator(evidence, name)
        return bool(separated) and evidence.is_unique(key)
    if key and evidence.is_unique(key):
        return True
    if not all(map(evidence.is_list, (*found.voter, *evidence.usual(names.PERSON)))):
        return False
    if not plural and any(map(evidence.is_list, found.truth)):
        return False
    return plural or not key or evidence.head[name].dtype != pl.String


def accepted_truths(evidence: Evidence, lists: list[str], key: Columns) -> list[str]:
    """'answers' are truths beside 'predictions', or beside texts that they did not come from."""
    doubtful = [name for name in lists if is_doubtful(name) and "." not in name]
    singles = [name for name in answer_names(evidence) if name not in lists]
    others = [name for name in lists if name not in doubtful]
    if not doubtful or any(map(is_doubtful, singles)):
        return []
    if others:
        return [] if _extracted_from(evidence, doubtful[0], others[0]) else doubtful[:1]
    if singles:
        return [] if evidence.is_unique(key) else doubtful[:1]
    singular = [name for name in doubtful if names.key(name) not in names.ANSWER_LISTS]
    return singular[:1] if len(doubtful) > 1 else []


def _extracted_from(evidence: Evidence, answers: str, texts: str) -> bool:
    raw = _singular(texts) in (*names.RAW, "sample", "rollout", *_TEXT_IN_OBJECTS)
    if not raw or names.key(answers) not in names.ANSWER_LISTS:
        return False
    columns = [evidence.head[answers], evidence.head[texts]]
    if not all(isinstance(column.dtype, pl.List) for column in columns):
        return True
    return bool((columns[0].list.len() == columns[1].list.len()).all())


def keys_are_answers(evidence: Evidence, found: Asked) -> bool:
    """Whether the truths stand among an object's keys, and its values are whole numbers."""
    truths = evidence.text(found.truth[0])
    keys, values = (evidence.text(one[0]).str.split(",") for one in (found.voter, found.answer))
    in_keys, in_values = (int(one.list.contains(truths).sum()) for one in (keys, values))
    whole = values.explode().str.contains("^[0-9]+$").all()
    return whole and in_keys > in_values and 2 * in_keys >= truths.count()


def list_separator(evidence: Evidence, name: str) -> str | None:
    """The mark between the answers in cells such as 'A|B|A'."""
    shares = ((mark, evidence.share(name, pattern)) for mark, pattern in _SEPARATED.items())
    return next((mark for mark, share in shares if share >= 0.7), None)


def is_doubtful(name: str) -> bool:
    return _singular(name) in names.ANSWER_OR_TRUTH


def _singular(name: str) -> str:
    key = names.key(name.rpartition(".")[2])
    return key[:-1] if key in names.ANSWER_LISTS else key
