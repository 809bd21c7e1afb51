"""The options that say how votes are read, declared once for every command that reads them."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from votecast.base.errors import VotecastError

if TYPE_CHECKING:
    from votecast.votes.votes import Votes

Paths = str | Path | Sequence[str | Path]

_COLUMNS = "Columns (usual names need no option)"
_ANSWERS = "Answers"
_FILES = "Files (found out unless given)"


def _option(
    panel: str, name: str, kind: Any, metavar: str | None, text: str, default: Any = None
) -> inspect.Parameter:
    flag = name.replace("_", "-")
    flags = f"--{flag}/--no-{flag}" if kind == bool | None else f"--{flag}"
    option = typer.Option(
        flags, metavar=metavar, help=text, rich_help_panel=panel, show_default=bool(default)
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )


_column = functools.partial(_option, _COLUMNS, kind=str | None, metavar="COLUMN")
_columns = functools.partial(_option, _COLUMNS, kind=list[str] | None, metavar="COLUMN")
_answers = functools.partial(_option, _ANSWERS)
_files = functools.partial(_option, _FILES)

_OPTIONS = (
    _columns("item", text="The item's id. Repeat it to join columns."),
    _columns("voter", text="Who voted. Repeat it to join columns."),
    _columns("answer", text="The answer. For a column per voter, repeat it or write 'run_*'."),
    _column("truth", text="The right answer."),
    _option(_COLUMNS, "truth_file", str | None, "FILE", "A second file, of items and truths."),
    _columns("correct", text="Right/wrong marks; with --total, the number of right votes."),
    _column("total", text="The number of votes, of which --correct are right."),
    _columns("count", text="How many votes a row stands for, or a column for each answer."),
    _column("item_weights", text="How much each item counts."),
    _column("voter_weights", text="How often each voter is drawn."),
    _columns("by", text="Take each model or subject apart. 'file' takes each file apart."),
    _columns("score", text="Each vote's score, higher for better: a reward or a log-probability."),
    _columns("tokens", text="Each vote's output tokens."),
    _columns("cluster", text="The question of which an item is a variant."),
    _columns("ignore", text="A column that means nothing here, whatever it is called."),
    _option(_COLUMNS, "where", list[str] | None, "COLUMN=VALUE", "Keep only these rows; != drops."),
    _option(_COLUMNS, "transpose", bool, None, "A row is a voter, and a column an item.", False),
    _answers("match", str, "exact|text|math|json|set", "When two answers are the same.", "text"),
    _answers("blanks", list[str] | None, "TEXT", "A marker of no answer or no truth. Repeat it."),
    _answers("empty_cells", str | None, "blank|skip", "An empty cell in a voter's column."),
    _answers("extract", str | None, "HOW", "Take answers from raw text: a preset or a pattern."),
    _answers("scorer", str | None, "NAME", "The scorer to use, in a log that has several."),
    _answers("use_verdicts", bool, None, "Let a grader's marks decide, not the truth.", False),
    _answers("named_voters", bool | None, None, "Whether a voter is the same on every item."),
    _files("separator", str | None, "CHARACTER", "Between cells: such as ';', 'tab' or 'space'."),
    _files("decimal", str | None, ".|,", "The decimal mark."),
    _files("encoding", str | None, "NAME", "The text encoding, such as cp1251."),
    _files("sheet", str | None, "NAME", "The sheet of a workbook."),
    _files("header", bool | None, None, "Whether the table starts with column names."),
)


class GroupedOptions(TyperCommand):
    """A command whose help lists the reading options under headings of their own."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                plain = "Arguments" if parameter.param_type_name == "argument" else "Options"
                panel = getattr(parameter, "rich_help_panel", None)
                sections.setdefault(panel or plain, []).append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


@dataclass(frozen=True)
class Reading:
    """The reading options that a command was given, by their names in `votecast.read`."""

    options: dict[str, Any] = field(default_factory=dict)

    def groups(self, paths: Paths, *, scheduler: str | None = None) -> "dict[str | None, Votes]":
        """The votes of each group of --by; without it, all votes under the key None."""
        from votecast.readers.read import read

        found = read(paths, scheduler=scheduler, **self.options)
        return dict(found.items()) if isinstance(found, dict) else {None: found}

    def votes(self, paths: Paths, *, scheduler: str | None = None) -> "Votes":
        groups = self.groups(paths, scheduler=scheduler)
        if len(groups) > 1:
            raise VotecastError(
                f"This command takes one set of votes, and --by gives {len(groups):,}. "
                "Save the group that you want in a file of its own."
            )
        return next(iter(groups.values()))


def reads_votes(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options, which reach it as its parameter `reading`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        options = {option.name: arguments.pop(option.name) for option in _OPTIONS}
        given = {name: value for name, value in options.items() if value not in (None, [])}
        command(**arguments, reading=Reading(given))

    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [*(parameter for parameter in own if parameter.name != "reading"), *_OPTIONS]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
