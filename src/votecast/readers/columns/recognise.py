"""What a table's columns mean, from the options, their names and their first values.

Where two readings are possible and the values cannot choose, the user is asked.
"""

from dataclasses import replace

from votecast.base.errors import VotecastError
from votecast.base.text import quoted
from votecast.readers import names
from votecast.readers.columns import voter_columns
from votecast.readers.columns.answer_columns import (
    accepted_truths,
    answer_names,
    best_answer,
    doubtful_truth,
    holds_votes,
    is_doubtful,
    keys_are_answers,
    list_columns,
    maybe_truths,
    sure_truth,
    unusual_answers,
    without_truths,
)
from votecast.readers.columns.checks import check_columns
from votecast.readers.columns.count_columns import tally_columns
from votecast.readers.columns.evidence import Evidence
from votecast.readers.columns.headless import with_positions
from votecast.readers.columns.id_columns import (
    find_long_item,
    find_row_item,
    find_suspects,
    find_voter,
)
from votecast.readers.columns.plan import Asked, Columns, Layout, Plan, Wishes
from votecast.readers.grids.grid import Grid


def recognise(grid: Grid, asked: Asked, wishes: Wishes) -> tuple[Plan, Evidence]:
    recogniser = _Recogniser(grid, asked, wishes)
    return recogniser.plan(), recogniser.evidence


class _Recogniser:
    def __init__(self, grid: Grid, asked: Asked, wishes: Wishes) -> None:
        self.evidence = Evidence(grid)
        self.asked, self.wishes = asked, wishes
        self.found = Asked()
        self.notes: list[str] = []

    def plan(self) -> Plan:
        evidence = self.evidence
        self._take_asked(patterns=False)
        if evidence.grid.headless and not (self.asked.answer or self.asked.correct):
            self._guess_positions()
        self._find_item()
        if not self.found.truth:
            self._find("truth", sure_truth(evidence))
        self._find("item_weights", evidence.usual(names.ITEM_WEIGHT)[:1])
        self._find("voter_weights", evidence.usual(names.VOTER_WEIGHT)[:1])
        self._take_asked(patterns=True)
        layout = self._asked_layout() or self._found_layout()
        self._find_the_rest(layout)
        check_columns(evidence, layout, self.found, self.asked, self.wishes)
        found = self.found
        if layout == "wide":
            numbered = voter_columns.are_numbered(found.answer or found.correct)
        else:
            keys = [names.key(name.rpartition(".")[2]) for name in found.voter]
            numbered = not keys or any(key in names.SAMPLE for key in keys)
        return Plan(
            layout,
            found,
            find_suspects(evidence, found, layout == "long"),
            numbered,
            notes=tuple(self.notes),
        )

    def _find(self, role: str, columns: list[str] | Columns) -> None:
        if not getattr(self.found, role):
            self.found = replace(self.found, **{role: self.evidence.take(columns)})

    def _take_asked(self, *, patterns: bool) -> None:
        """Patterns come last, so that '*' means the columns that have no other meaning."""
        for role, texts in vars(self.asked).items():
            late = role in ("answer", "correct") and any(map(self.evidence.is_pattern, texts))
            if texts and late == patterns:
                self._find(role, self.evidence.resolve(texts, role))

    def _guess_positions(self) -> None:
        if self.asked.item or self.asked.voter or self.asked.truth:
            raise VotecastError(
                f"{self.evidence.grid.name}: name the answers' column too, with --answer. "
                f"{self.evidence.listing}"
            )
        self.asked = with_positions(self.evidence, self.asked)
        self._take_asked(patterns=False)
        self.notes.append(
            "There is no header, so the columns' meanings were taken from their order and values. "
            "If they are wrong, give their numbers with --item, --voter, --answer and --truth."
        )

    @property
    def _key(self) -> Columns:
        """The columns within which an item has one truth."""
        if not self.found.item:
            return ()
        return (*self.found.item, *self.found.by, *self.evidence.usual(names.GROUP))

    def _find_item(self) -> None:
        if self.found.item:
            return
        evidence = self.evidence
        voted = self.found.answer or self.found.correct or answer_names(evidence)
        several = len(self.asked.answer or self.asked.correct) > 1
        long = bool(voted) and not several and not any(map(evidence.is_list, voted))
        if long or self._has_voter():
            item = find_long_item(evidence, self.found) or (
                () if voted else find_row_item(evidence)
            )
        else:
            item = find_row_item(evidence)
        self._find("item", item)

    def _has_voter(self) -> bool:
        columns = (*self.found.voter, *self.evidence.usual((*names.PERSON, *names.SAMPLE)))
        return not all(map(self.evidence.is_list, columns))

    def _asked_layout(self) -> Layout | None:
        found = self.found
        if found.total:
            self._find("correct", self.evidence.usual(names.RIGHT_COUNT)[:1])
            return "totals"
        if len(found.answer or found.correct) > 1:
            return "wide"
        if found.answer:
            nested = holds_votes(self.evidence, found.answer[0], found, self._key)
            return "nested" if nested else "long"
        if found.correct and not answer_names(self.evidence):
            return self._marks_layout()
        return None

    def _found_layout(self) -> Layout:
        evidence = self.evidence
        extracting = bool(self.wishes.extract)
        lists = list_columns(evidence, self.found, self._key)
        if lists and not self.found.truth:
            self._find("truth", accepted_truths(evidence, lists, self._key))
        if lists := [name for name in lists if name in evidence.free]:
            self._find("answer", [best_answer(evidence, lists, extracting)])
            return "nested"
        singles = answer_names(evidence)
        may_be_wide = not self._has_voter() or not (singles or self.found.voter)
        if may_be_wide and not self._has_only_totals() and (layout := self._wide(singles)):
            return layout
        if self._has_totals():
            return self._found_marks()
        singles = without_truths(evidence, singles, self._key)
        if self._are_truths(singles):
            truth = self.found.truth or tuple(singles[:1])
            if unusual := unusual_answers(evidence, truth, self._key):
                singles = unusual
            elif self._has_changing_marks():
                singles = []
        singles = singles or self._only_other_column()
        if singles:
            self._find("answer", [best_answer(evidence, singles, extracting)])
            return "long"
        return self._found_marks()

    def _are_truths(self, singles: list[str]) -> bool:
        """Whether all that is named like an answer may be the truth, and the votes elsewhere."""
        if singles and (self.found.truth or self.wishes.truth_file):
            return False
        return all(is_doubtful(one) and self.evidence.is_fixed(one, self._key) for one in singles)

    def _has_changing_marks(self) -> bool:
        """One answer has one verdict, so marks that change beside it belong to other answers."""
        evidence = self.evidence
        return any(
            evidence.is_list(name) or not evidence.is_fixed(name, self._key)
            for name in (*evidence.usual(names.MARK), *self._scores())
            if evidence.holds_marks(name)
        )

    def _right_and_total(self) -> list[str]:
        return [*self.evidence.usual(names.RIGHT_COUNT)[:1], *self._totals()[:1]]

    def _has_totals(self) -> bool:
        evidence, columns = self.evidence, self._right_and_total()
        whole = [name for name in columns if evidence.text(name).str.contains(r"^[0-9.]+$").all()]
        return (
            len(whole) == 2 and evidence.is_unique(self._key) and not evidence.holds_marks(whole[0])
        )

    def _has_only_totals(self) -> bool:
        """'n' and 'c' are no voters where there are no others, and no truth."""
        counts = set(self._right_and_total())
        if len(counts) < 2 or self.found.truth or self.wishes.truth_file:
            return False
        return counts >= set(voter_columns.candidates(self.evidence)) and self._has_totals()

    def _only_other_column(self) -> list[str]:
        """Beside an item and its rater, a single other column can only be what they said."""
        evidence = self.evidence
        rater = self.found.voter or evidence.usual(names.PERSON)[:1]
        others = [one for one in evidence.free if one not in rater and not names.is_unnamed(one)]
        if (*self.found.item, *rater) == ("id", "annotator") and len(others) > 1:
            # Label Studio repeats a task's data beside each of its answers.
            others = [one for one in others if not evidence.is_fixed(one, self._key)]
            others = [one for one in others if one not in ("created_at", "updated_at", "lead_time")]
        if not (self.found.item and rater and len(others) == 1) or evidence.usual(names.MARK):
            return []
        if self._scores() and not self.wishes.truth_file:
            if self.found.truth and evidence.holds_marks(self.found.truth[0]):
                raise VotecastError(
                    f"{evidence.grid.name}: the column {quoted(others[0])} could hold answers or "
                    "right/wrong marks. Name it with --answer or with --correct."
                )
            return []
        return [] if names.key(others[0]) in names.DETAIL else others

    def _found_marks(self) -> Layout:
        evidence = self.evidence
        counts = evidence.usual(names.RIGHT_COUNT)[:1] if self._totals() else []
        if counts and not evidence.holds_marks(counts[0]):
            self._find("correct", counts)
        self._find("correct", evidence.usual(names.MARK)[:1] or counts or self._scores())
        if not self.found.correct:
            raise VotecastError(
                f"{evidence.grid.name} has no answer column. Name it with --answer (several, or a "
                "pattern such as 'run_*', for a column per voter), or right/wrong marks with "
                f"--correct. {evidence.listing}"
            )
        return self._marks_layout()

    def _marks_layout(self) -> Layout:
        evidence, (marks,) = self.evidence, self.found.correct
        if evidence.is_list(marks):
            return "nested"
        totals = self._totals()
        if totals and (evidence.is_unique(self._key) or not evidence.holds_marks(marks)):
            self._find("total", totals[:1])
            return "totals"
        return "long"

    def _totals(self) -> list[str]:
        return self.evidence.usual((*names.TOTAL, *names.WRONG_COUNT))

    def _scores(self) -> list[str]:
        scores = self.evidence.usual(names.MAYBE_MARK)
        return [name for name in scores if self.evidence.holds_marks(name)][:1]

    def _wide(self, singles: list[str]) -> Layout | None:
        evidence = self.evidence
        if not singles and self._has_voter() and not evidence.is_unique(self._key):
            return None
        if singles and not any(voter_columns.candidates(evidence)):
            return None
        row_per_item = evidence.is_unique(self._key, share=0.9)
        if singles and not row_per_item:
            return None
        truth = self.found.truth or tuple(
            evidence.usual(names.ANSWER_OR_TRUTH)[:1]
            or ([] if self.wishes.truth_file else maybe_truths(evidence, ("correct", "right"))[:1])
        )
        doubts: list[str] = []
        if tallies := tally_columns(evidence, truth, doubts):
            self._find("truth", truth)
            self._find("answer", tallies)
            return "tallies"
        columns = voter_columns.family(evidence, truth, bool(self.wishes.extract), row_per_item)
        columns = voter_columns.with_first_member(evidence, columns, truth)
        left_out: Columns = ()
        named_so = bool(columns) or voter_columns.has_voter_names(evidence)
        if not named_so and (marks := voter_columns.mark_family(evidence)):
            self._find("correct", marks)
            return "wide"
        if not columns and (named_so or (row_per_item and (self.found.item or truth))):
            strict = not self.found.item or bool(set(singles) - set(truth))
            columns, left_out = voter_columns.voter_columns(evidence, truth, strict=strict)
        if left_out and not (self.found.item or named_so):
            return None
        if row_per_item and (len(columns) > 1 or (truth and not set(singles) - set(truth))):
            columns, left_out = self._checked_voters(columns, left_out, truth)
        if len(columns) < 2:
            return None
        self._find("truth", truth)
        self.notes += doubts
        marked = voter_columns.hold_marks(evidence, columns, truth, self.wishes.truth_file)
        self._find("correct" if marked else "answer", columns)
        if not (marked or truth or self.wishes.truth_file) and evidence.holds_marks(columns[0]):
            self.notes.append("If these are right/wrong marks and not answers, use --correct '*'.")
        if left_out:
            self.notes.append(
                f"Left out {names.listed(sorted(left_out))}, which did not seem to hold votes. "
                "To choose the voters' columns, use --answer."
            )
        return "wide"

    def _checked_voters(
        self, columns: Columns, left_out: Columns, truth: Columns
    ) -> tuple[Columns, Columns]:
        """The voters and the columns left out, once values have been set against names."""
        evidence = self.evidence
        more, summaries = voter_columns.passed_over(evidence, columns, truth)
        if len(columns) > 1 and voter_columns.are_numbered(columns):
            more, summaries = (), (*more, *summaries)  # 'greedy' is no sample like 'run_1'
        columns += more
        for name in voter_columns.unrelated(evidence, columns, truth):
            others = tuple(one for one in columns if one != name)
            if voter_columns.has_foreign_values(evidence, name, (*others, *truth)):
                columns, left_out = others, (*left_out, name)
            else:
                self.notes.append(
                    f"The column {quoted(name)} was taken for a voter, though it hardly agrees "
                    "with the others. If it is none, name the voters' columns with --answer."
                )
        return columns, tuple({*left_out, *summaries} - set(columns))

    def _find_the_rest(self, layout: Layout) -> None:
        evidence = self.evidence
        if layout in ("long", "nested") and not self.found.voter:
            self._find("voter", find_voter(evidence, self.found.item))
        if self.found.answer and not (self.found.truth or self.wishes.truth_file):
            self._find("truth", doubtful_truth(evidence, self.found.answer[0], self._key))
        if self.found.answer and layout in ("long", "nested"):
            marks = evidence.usual(names.MARK)
            if self.wishes.use_verdicts or not (self.found.truth or self.wishes.truth_file):
                marks += self._scores()
            fitting = [name for name in marks if evidence.is_list(name) == (layout == "nested")]
            self._find("correct", [name for name in fitting if evidence.holds_marks(name)][:1])
        if layout == "nested" and self.found.answer:
            self._find_nested_counts()
        if layout == "long" and not self.found.voter:
            counts = [name for name in evidence.usual(names.COUNT) if not evidence.is_list(name)]
            if not evidence.is_unique(self._key):  # as R's count() names it
                counts += [name for name in evidence.usual(("n",)) if evidence.distinct([name]) > 1]
            if counts and evidence.is_unique(
                [*self._key, *(self.found.answer or self.found.correct)]
            ):
                self._find("count", counts[:1])
        if layout in ("long", "nested"):
            scores = [
                name
                for name in evidence.usual(("score", "reward"))
                if not evidence.holds_marks(name)
            ]
            self._find("score", scores[:1])
            self._find("tokens", evidence.usual(("tokens", "completiontokens"))[:1])
            self._find("prompt_tokens", evidence.usual(("prompttokens",))[:1])
        for name in evidence.usual(names.WEIGHT)[:1]:
            if not (self.found.item_weights or self.found.voter_weights):
                self.notes.append(
                    f"The column {quoted(name)} was not used. To use it, name it with "
                    "--item-weights or --voter-weights."
                )

    def _find_nested_counts(self) -> None:
        """{"A": 3, "B": 1} counts answers, where {"ann": 3, "bob": 1} names voters."""
        evidence, found = self.evidence, self.found
        outer = found.answer[0].rpartition(".")[0]
        counts = [name for name in evidence.usual(names.COUNT) if evidence.is_list(name)]
        self._find("count", [name for name in counts if name.rpartition(".")[0] == outer][:1])
        by_voter = found.voter == (f"{outer}.voter",) and not (self.asked.voter or found.count)
        if by_voter and found.truth and keys_are_answers(evidence, found):
            self.found = replace(found, answer=found.voter, voter=(), count=found.answer)
