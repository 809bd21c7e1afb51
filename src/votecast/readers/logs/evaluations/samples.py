"""The files that `votecast sample` writes: a line of settings, then a line for each vote."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.text import counted, one_line, quoted
from votecast.readers.extract import Extractor, abridged
from votecast.readers.files.opening import name_of, open_bytes
from votecast.readers.logs.evaluations.runs import Run, Texts, Vote, gathered, refuse_scorer
from votecast.readers.logs.fields import text_of, truths_of
from votecast.readers.logs.shape import Logs, Options, Peek
from votecast.votes.matching import BLANKS

NAME = "votecast sample"
FORMAT = "votecast-samples"
VERSION = 2
CUT_OFF = ("length", "content_filter")  # values of `finish`
# Servers have many words for a reply that did not end by itself, and few for one that did.
_FINISHED = {
    *("stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "complete", "completed"),
    *("tool_calls", "tool_use", "function_call", "unknown"),
}


def is_cut_off(finish: object) -> bool:
    return bool(finish) and str(finish).lower() not in _FINISHED


@dataclass
class SampleFile:
    """One file's lines. `torn_at` is set once `votes` has met an unfinished last line."""

    path: Path
    torn_at: int | None = None

    def settings(self) -> dict[str, Any]:
        _, first = next(self._records(), (1, None))
        name = name_of(self.path)
        if not isinstance(first, dict) or first.get("format") != FORMAT:
            raise VotecastError(f"{name} was not written by `votecast sample`. Name another file.")
        version = first.get("version")
        if type(version) is not int or version > VERSION:
            raise VotecastError(
                f"{name} has version {version!r:.20}, and this votecast reads up to {VERSION}. "
                "Upgrade votecast."
            )
        return first

    def votes(self) -> Iterator[tuple[int, dict[str, Any]]]:
        records = self._records()
        next(records, None)
        for line, record in records:
            if not _is_vote(record):
                raise VotecastError(
                    f"{name_of(self.path)}, line {line}: this is not a vote. Remove the line, and "
                    "`votecast sample` will buy the vote again. To pool files, name them all "
                    "rather than joining them."
                )
            yield line, record

    def _records(self) -> Iterator[tuple[int, Any]]:
        offset = 0
        with open_bytes(self.path) as stream:
            for line, text in enumerate(stream, 1):
                try:
                    record = json.loads(text)
                except (ValueError, RecursionError):
                    record = None
                if record is None and not text.endswith(b"\n"):
                    self.torn_at = offset
                elif text.strip():
                    yield line, record
                offset += len(text)


def _is_vote(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    truth = record.get("truth")
    truths = truth if isinstance(truth, list) else [truth]
    texts = [record.get("answer", 0), record.get("text"), *truths]
    return (
        isinstance(record.get("item"), str)
        and type(record.get("voter")) is int
        and all(text is None or isinstance(text, str) for text in texts)
    )


def recognises(peek: Peek) -> bool:
    return peek.record.get("format") == FORMAT


def read(paths: Sequence[Path], options: Options) -> Logs:
    refuse_scorer(options, NAME)
    texts = Texts(options)
    files = [SampleFile(path) for path in paths]
    settings = [file.settings() for file in files]
    notes: list[str] = []
    runs = [_run(file, own, texts, notes) for file, own in zip(files, settings, strict=True)]
    specs = sorted({str(own["extract"]) for own in settings if own.get("extract")})
    source = f"answers extracted by {' or '.join(map(quoted, specs))}"
    logs = gathered(NAME, runs, texts, notes=notes, source=source)
    rules = [own["rule"] for own in settings if own.get("rule") is not None]
    late_notes = [note for rule in rules for note in _matching_notes(rule)]
    if logs.extractor is not None and specs != [logs.extractor.spec]:
        late_notes.append(
            f"The replies were not sampled with --extract {quoted(logs.extractor.spec)}. A rule "
            "that is calibrated on these answers needs that option in `votecast sample`."
        )
    stored = Extractor(specs[0]) if len(specs) == 1 else None
    return replace(
        logs,
        notes=[*logs.notes, *dict.fromkeys(late_notes)],
        stopped_early=bool(rules),
        extractor=logs.extractor or stored,
    )


def _run(file: SampleFile, settings: Mapping[str, Any], texts: Texts, notes: list[str]) -> Run:
    """The stored answers; or the replies, if --extract is given now or was not given then."""
    raw = texts.extractor is not None or not settings.get("extract")
    apart = {key: settings[key] for key in sorted(settings.keys() - {"version", "extract"})}
    run = Run(
        name_of(file.path),
        model=text_of(settings.get("model")) or "",
        settings=json.dumps([apart, raw or settings["extract"]]),
        raw=raw,
        whole_replies=True,
    )
    cut_off = 0
    for line, vote in file.votes():
        is_blank = is_cut_off(vote.get("finish")) and not settings.get("keep_cut_off")
        cut_off += is_blank
        text = None if is_blank else text_of(vote.get("text" if raw else "answer"))
        answer = texts.reduced(text) if raw else text and abridged(text)
        item = text_of(vote["item"]) or ""
        run.votes.append(Vote(item, answer, truths_of(vote.get("truth")), None, line))
        run.questions[item] = hash(text_of(vote.get("question")))
    if not run.votes:
        raise VotecastError(f"{run.name} holds no votes yet. Run `votecast sample` again.")
    if file.torn_at is not None:
        notes.append(f"The last line of {run.name} is unfinished, and was left out.")
    if cut_off:
        replies = counted(cut_off, "reply", "replies")
        notes.append(f"Cut off, and so blank: {replies} in {run.name}.")
    return run


def _matching_notes(rule: Any) -> Iterator[str]:
    """A rule's own matching chose the winners, and other matching may count other ones."""
    if not isinstance(rule, dict):
        return
    options = []
    if rule.get("match", "text") != "text":
        options.append(f"--match {one_line(str(rule['match']))}")
    if isinstance(blanks := rule.get("blanks"), list) and blanks != list(BLANKS):
        options += [f"--blanks {quoted(str(blank))}" for blank in blanks or [""]]
    if options:
        yield (
            f"The rule that stopped these votes used {' '.join(options)}. Only the same options "
            "here give its winners."
        )
