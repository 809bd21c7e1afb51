"""What a report shows of the extraction, from tables and logs alike."""

import pytest

import votecast as vc
from tests.logs.helpers import write_lines

REPLIES = [
    "So we get 12.",
    "So we get 30.",
    "So we get 30.",
    "I cannot tell.",
    "<think>It is 12 or",
]


def written(tmp_path, as_log, items=1, order=1, **fields):
    replies = REPLIES[::order]
    lines = [
        {"doc_id": n, "resps": [replies]} if as_log else {"id": n, "responses": replies}
        for n in range(items)[::order]
    ]
    return write_lines(tmp_path / "votes.jsonl", [line | fields for line in lines])


def shown(path, **options):
    return vc.analyze(vc.read(path, **options)).to_dict()["replies"]


@pytest.mark.parametrize("as_log", [False, True])
def test_blanks_and_wrong_answers_come_first(tmp_path, as_log):
    path = written(tmp_path, as_log, target="12")
    found = [(row["outcome"], row["answer"], row["truth"]) for row in shown(path)]
    assert found == [("blank", None, "12"), ("wrong", "30", "12"), ("right", "12", "12")]
    assert [row["reply"] for row in shown(path)[1:]] == ["So we get 30.", "So we get 12."]
    assert any(note.kind == "doubt" and "<think>" in note for note in vc.read(path).notes)


@pytest.mark.parametrize("as_log", [False, True])
def test_the_same_few_are_shown_in_any_order_and_without_a_truth(tmp_path, as_log):
    one, other = (
        shown(written(tmp_path, as_log, 400, order), extract="last-number") for order in (1, -1)
    )
    assert one == other
    assert [row["outcome"] for row in one] == ["blank", "blank", "outvoted", "outvoted", "won"]


@pytest.mark.parametrize(("target", "doubted"), [("12", False), ("13", True)])
def test_items_that_only_the_harness_marks_right_are_a_doubt(tmp_path, target, doubted):
    notes = vc.read(written(tmp_path, True, 3, target=target, exact_match=1.0)).notes
    assert any(note.kind == "doubt" and "verdicts" in note for note in notes) == doubted
