import doctest
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import votecast as vc
from tests.product.surface import EXAMPLES, PINNED, keeps, surface
from votecast.cli.app import app

COMMANDS = sorted(typer.main.get_command(app).commands)


def test_every_promise_is_pinned_and_kept():
    now = surface()
    assert [line for line in PINNED if not any(keeps(new, line) for new in now)] == []
    assert [line for line in now if line not in PINNED] == []


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        ("vc.f(a, b=1, *, c=2)", True),
        ("vc.f(a, b=1, d=0, *, e=None, c=2)", True),
        ("vc.f(a, d=0, b=1, *, c=2)", False),
        ("vc.f(a, b=1, *, c=3)", False),
        ("vc.f(a, b=1, *, c=2, e)", False),
        ("vc.f(a, *, b=1, c=2)", False),
        ("vc.g(a, b=1, *, c=2)", False),
    ],
)
def test_a_signature_may_only_gain_optional_parameters(new, kept):
    assert keeps(new, "vc.f(a, b=1, *, c=2)") == kept


def test_the_reference_names_every_public_name():
    reference = (EXAMPLES.parent / "docs/reference.md").read_text()
    assert [name for name in vc.__all__ if f"vc.{name}" not in reference] == []


def test_the_examples_in_docstrings_hold():
    names = [found.name for found in pkgutil.walk_packages(vc.__path__, "votecast.")]
    sources = {name: Path(importlib.util.find_spec(name).origin).read_text() for name in names}
    results = [doctest.testmod(importlib.import_module(n)) for n in names if ">>>" in sources[n]]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_shows_an_example(cli, command):
    run = cli(command, "--help")
    assert run.code == 0
    assert f"\n    votecast {command} " in run.out


def modules_after(*words):
    program = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
        "from votecast.cli.app import main; main()"
    )
    words = [sys.executable, "-c", program, *words]
    run = subprocess.run(words, capture_output=True, text=True, check=True)
    return set(run.stderr.splitlines()[-1].split())


@pytest.mark.parametrize("words", [["--version"], ["--help"], ["analyze", "--help"]])
def test_help_loads_nothing_heavy(words):
    assert not modules_after(*words) & {"numpy", "polars", "numba", "scipy", "sklearn", "openai"}


def test_the_main_job_loads_only_what_it_needs():
    loaded = modules_after("analyze", EXAMPLES / "digits-forest.csv")
    assert "numba" in loaded
    assert not loaded & {"scipy.stats", "scipy.optimize", "sklearn", "matplotlib", "pandas"}
