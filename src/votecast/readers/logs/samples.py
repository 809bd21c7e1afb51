"""The files that `votecast sample` writes: a line of settings, then a line for each vote."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from votecast.base.errors import VotecastError
from votecast.base.notes import Fact
from votecast.readers.extract import Extractor
from votecast.readers.files.opening import name_of, open_bytes
from votecast.readers.logs.entry import text_of
from votecast.readers.logs.file import LogFile
from votecast.readers.logs.runs import Request, Run, gathered, is_cut_off, share_tokens
from votecast.readers.logs.shape import Logs, Options
from votecast.votes.matching import BLANKS

__all__ = ["FORMAT", "VERSION", "SampleFile", "is_cut_off"]

NAME = "votecast sample"
FORMAT = "votecast-samples"
VERSION = 2
_NUMBERS = {"score": ["score"], "tokens": ["completion_tokens"], "prompt_tokens": ["prompt_tokens"]}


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


def recognises(file: LogFile) -> bool:
    return file.first.get("format") == FORMAT


def read(files: Sequence[LogFile], options: Options) -> Logs:
    settings = [SampleFile(file.path).settings() for file in files]
    facts: list[Fact] = []
    runs = [_runs(file, own, options, facts) for file, own in zip(files, settings, strict=True)]
    specs = sorted({str(own["extract"]) for own in settings if own.get("extract")})
    sources = [Fact("from_extraction", spec=spec) for spec in specs] or [Fact("from_json")]
    logs = gathered(NAME, list(chain(*runs)), facts, sources)
    rules = [own["rule"] for own in settings if own.get("rule") is not None]
    facts = [*logs.facts, *(fact for rule in rules for fact in _matching_facts(rule))]
    if logs.extractor is not None and specs != [logs.extractor.spec]:
        facts.append(Fact("other_extraction", spec=logs.extractor.spec))
    return replace(
        logs,
        facts=facts,
        stopped_early=bool(rules),
        extractor=logs.extractor or (Extractor(specs[0]) if len(specs) == 1 else None),
    )


def _runs(
    file: LogFile, settings: Mapping[str, Any], options: Options, facts: list[Fact]
) -> list[Run]:
    """The stored answers; or the replies, if --extract is given now or was not given then."""
    shared = sorted(settings.keys() - {"version", "extract", "model", "logprobs"})
    apart = {key: settings[key] for key in shared if settings[key] is not None}
    stored = options.extractor is None and settings.get("extract")
    runs: dict[tuple[str, bool], Run] = {}
    lines = SampleFile(file.path)
    requests: list[Request] = []
    for entry in file.entries(lines.votes()):
        model = entry.text("model") or text_of(settings.get("model")) or ""
        is_json = bool(entry.value.get("structured")) and options.extractor is None
        raw = not (stored or is_json)
        if (run := runs.get((model, raw))) is None:
            alike = json.dumps([apart, stored or None])
            run = Run(file.name, options, model, settings=alike, raw=raw, whole_replies=True)
            runs[model, raw] = run
        finish = None if settings.get("keep_cut_off") else entry.text("finish")
        text, answer = ("", "") if is_cut_off(finish) else map(entry.text, ("text", "answer"))
        numbers = entry.numbers({**_NUMBERS, **options.fields})
        item, truth = entry.text("item"), entry.get("truth", object)
        vote = run.add(entry, item, text, truth, finish, answer=answer or None, **numbers)
        # The first vote of a request has the [prompt, output] tokens of all of it.
        if "tokens" in entry.value or not requests or requests[-1].votes[0].item != item:
            usage = dict(zip(("prompt", "output"), entry.get("tokens", list) or (), strict=False))
            prompt, output = map(entry.within(usage).number, ("prompt", "output"))
            requests.append(Request(prompt, output, []))
        requests[-1].votes.append(vote)
        run.questions[item] = hash(entry.text("question"))
    if not runs:
        raise VotecastError(f"{file.name} holds no votes yet. Run `votecast sample` again.")
    facts += share_tokens(requests)
    if lines.torn_at is not None:
        facts.append(Fact("torn_line", file=file.name))
    return list(runs.values())


def _matching_facts(rule: Any) -> Iterator[Fact]:
    """A rule's own matching chose the winners, and other matching may count other ones."""
    if not isinstance(rule, dict):
        return
    if rule.get("match", "text") != "text":
        yield Fact("rule_match", match=str(rule["match"]))
    if isinstance(blanks := rule.get("blanks"), list) and blanks != list(BLANKS):
        yield Fact("rule_blanks", markers=tuple(map(str, blanks or [""])))
