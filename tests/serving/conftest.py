import json

import pytest

from tests.serving.scripted import Scripted


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("votecast.serving.server.FIRST_PAUSE", 0.001)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with Scripted() as scripted:
        yield scripted


class Sampler:
    """Runs `votecast sample` against the scripted server."""

    def __init__(self, cli, server, folder):
        self.cli, self.server = cli, server
        self.questions, self.output = folder / "questions.jsonl", folder / "votes.jsonl"
        self.ask(1)

    def ask(self, count, **more):
        lines = ({"id": f"q{n}", "question": f"{n}?", "truth": "7"} | more for n in range(count))
        self.questions.write_text("".join(json.dumps(line) + "\n" for line in lines))

    def arguments(self, *more):
        files = (self.questions, "--output", self.output)
        return ["sample", *files, "--base-url", self.server.url, "--model", "tiny", *more]

    def __call__(self, *more):
        return self.cli(*self.arguments(*more))

    def votes(self):
        return [json.loads(line) for line in self.output.read_text().splitlines()[1:]]

    def places(self):
        return sorted((vote["item"], vote["voter"]) for vote in self.votes())


@pytest.fixture
def sample(cli, server, tmp_path):
    return Sampler(cli, server, tmp_path)
