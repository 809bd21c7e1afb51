"""Which question to ask next, and when failures mean that asking more is hopeless."""

import random
from collections import deque
from collections.abc import Collection, Sequence

from votecast.serving.questions import Question

_SUSPECT = 3  # questions in a row that gave nothing


class Waiting:
    """Hands out questions in order, but never lets bad ones hide good ones from a run.

    Those that an earlier run left without an answer come last. Bad questions often stand together,
    so after a few in a row the next are drawn at random, and only `strikes` on those speak against
    the server. The draws are not seeded, so that no two runs end at the same place.
    """

    def __init__(
        self, questions: Sequence[Question], voted: Collection[str], answered: Collection[str]
    ) -> None:
        reached = max((at for at, one in enumerate(questions) if one.item in answered), default=0)
        late = [
            one
            for at, one in enumerate(questions)
            if one.item not in answered and (at < reached or one.item in voted)
        ]
        self.passed_over = {one.item for one in late}
        self.strikes = 0
        self._first = deque(one for one in questions if one.item not in self.passed_over)
        self._last = deque(late)
        self._in_a_row = 0
        self._drawn: set[str] = set()

    def take(self) -> Question | None:
        pool = self._first or self._last
        if not pool:
            return None
        if self._in_a_row < _SUSPECT:
            return pool.popleft()
        at = random.randrange(len(pool)) if self._drawn else -1  # new questions are added last
        question = pool[at]
        del pool[at]
        self._drawn.add(question.item)
        return question

    def note_answer(self) -> None:
        self._in_a_row = self.strikes = 0
        self._drawn.clear()

    def note_setback(self, question: Question, *, strike: bool) -> None:
        self._in_a_row += 1
        self.strikes += strike and question.item in self._drawn
