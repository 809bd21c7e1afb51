"""What shapes a vote, and so must not change within a file of votes."""

import math
from dataclasses import dataclass, field
from typing import Any

from votecast.base.errors import VotecastError, check_count
from votecast.serving.questions import Question

_OURS = ("model", "messages", "n", "stream", "temperature")


@dataclass(frozen=True)
class Settings:
    """Each is named as its option is. None leaves the choice to the server."""

    model: str
    system: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    extra_body: dict[str, Any] = field(default_factory=dict)
    extract: str | None = None
    keep_cut_off: bool = False

    def __post_init__(self) -> None:
        if self.temperature is not None and not 0 <= self.temperature < math.inf:
            raise VotecastError(f"--temperature must be 0 or more, not {self.temperature}.")
        if self.max_tokens is not None:
            check_count("--max-tokens", self.max_tokens)
        for name in _OURS:
            if name in self.extra_body:
                raise VotecastError(f"--extra-body may not set '{name}', which votecast sets.")

    def request(self, question: Question) -> dict[str, Any]:
        """The arguments of a chat completion."""
        system = [] if self.system is None else [{"role": "system", "content": self.system}]
        chosen = {"temperature": self.temperature, "max_tokens": self.max_tokens}
        return {
            "model": self.model,
            "messages": [*system, *question.messages],
            "extra_body": self.extra_body,
            **{name: value for name, value in chosen.items() if value is not None},
        }
