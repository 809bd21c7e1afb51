"""Small files that are easy to misread, each with its right result in `cases/cases.json`."""

import json
import re
import shlex
from pathlib import Path

import pytest

CASES = Path(__file__).with_name("cases")


@pytest.fixture(autouse=True)
def among_the_cases(monkeypatch):
    monkeypatch.chdir(CASES)


def reported(cli, *words):
    done = cli("analyze", *words, "--json")
    assert done.code == 0, done.err
    report = json.loads(done.out)
    recorded = [row for row in report["curve"] or [] if row["kind"] != "forecast"]
    return report | {"all_votes": recorded[-1]["accuracy"] if recorded else None}


@pytest.mark.parametrize(
    "case", json.loads((CASES / "cases.json").read_text()), ids=lambda case: case["file"]
)
def test_the_right_result_or_a_message_that_names_the_cause(cli, case):
    words = case["file"], *case.get("args", [])
    if (done := cli("analyze", *words, "--json")).code:
        assert done.code == 2
        assert re.search(case["or_refusal"], done.err.replace(case["file"], ""), re.IGNORECASE)
        return
    report = reported(cli, *words)
    notes = " ".join(report["notes"]).replace(case["file"], "")
    for key, expected in case["expect"].items():
        if key in ("note", "no_note"):
            assert bool(re.search(expected, notes, re.IGNORECASE)) == (key == "note")
        else:
            assert report[key] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("words", "items", "votes", "accuracy"),
    [
        ("by-judge.json --transpose", 10, 30, None),
        ("form-rows.csv --transpose", 6, 54, None),
        ("minus-one.csv --blanks=-1", 14, 70, 0.892857),
        ("no-gold-marker.jsonl --blanks=-", 12, 60, 0.9),
        ("withdrawn-work.tsv --where 'ASSIGNMENT:status!=REJECTED'", 10, 20, 0.6),
        ("label-set.csv --match set", 5, 15, 0.8),
        ("class-tallies.csv --count abusive,rude,neither", 24, 72, 0.902778),
        ("ticked-option.jsonl --answer accept", 5, 15, 0.466667),
        ("pairwise.jsonl --answer winner --item question_id,model_a,turn", 12, 36, None),
        ("worker-first.txt --item 2 --voter 1 --answer 3", 30, 150, None),
        ("none-is-a-class.csv --blanks ''", 12, 36, None),
    ],
)
def test_the_option_that_a_doubt_names_settles_it(cli, words, items, votes, accuracy):
    report = reported(cli, *shlex.split(words))
    assert (report["items"], report["votes"]) == (items, votes)
    assert report["all_votes"] == (accuracy and pytest.approx(accuracy, abs=1e-6))
    assert report["doubts"] == []


def test_a_question_shows_a_command_that_works_for_each_reading(cli):
    commands = re.findall(r": votecast (.*)", cli("analyze", "by-judge.json", "--json").err)
    assert [json.loads(cli(*shlex.split(one)).out)["items"] for one in commands] == [10, 3]


def test_a_stray_cell_far_from_the_table_is_refused(cli):
    assert "CL1048576" in cli("analyze", "stray-cell.xlsx").err
