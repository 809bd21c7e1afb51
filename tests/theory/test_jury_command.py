import json

import pytest


def test_the_lectures_jury(cli):
    run = cli("jury", "--accuracy", 0.65, "--size", 25)
    assert run.code == 0 and "25  0.939555  0.060445" in run.out


def test_a_target_gives_the_first_size_that_meets_it(cli):
    run = cli("jury", "--accuracy", "65%", "--target", 0.99, "--size", 55, "--json")
    result = json.loads(run.out)
    assert (result["size_needed"], result["voter_accuracies"]) == (57, [0.65])
    assert [row["accuracy"] >= 0.99 for row in result["curve"]] == [False, True]


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("0.9,0.6,0.6", "0.792000"),
        ("0.9 --accuracy 0.6 --ties wrong", "0.540000"),
        ("0.9 --size 10001", ">0.999999  5.84e-2222"),
        ("0.1 --size 1001", "8.03e-225"),
        ("1 --size 3", "1.000000      0"),
        ("0.6 --size 1000000000000", "1,000,000,000,000"),
        ("0.6", "101"),
        ("0.5 --target 0.6", "only voters above 50%"),
        ("0.9 --target 1", "can always be wrong"),
    ],
)
def test_answers_in_text_and_json(cli, arguments, text):
    assert text in cli("jury", "--accuracy", *arguments.split()).out
    assert json.loads(cli("jury", "--json", "--accuracy", *arguments.split()).out)["schema"] == 1


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("65", "--accuracy must be a share"),
        ("nan", "--accuracy must be a share"),
        ("high", "'high'"),
        ("0.6 --size 0", "--size"),
        ("0.6 --size 10000000000000", "1,000,000,000,000"),
        ("0.6 --ties coin", "--ties"),
        ("0.6,0.7 --target 0.9", "fixes the size"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, text):
    run = cli("jury", "--accuracy", *arguments.split())
    assert (run.code, run.out) == (2, "") and text in run.err
