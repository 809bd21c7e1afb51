"""A report as one web page, which needs no network and no script."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from html import escape
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.axes import Axes

from votecast.analysis.leads import strongest
from votecast.base.arrays import Floats
from votecast.base.text import counted, one_line, percent, printable
from votecast.base.version import VERSION
from votecast.report import charts, sentences
from votecast.report.blocks import Chart, Figure, Section, Table
from votecast.report.findings import Findings
from votecast.report.svg import inline_svg
from votecast.report.tables import group_cells, item_table, size_cells

MOST_ITEM_ROWS = 200
MOST_VOTER_ROWS = 100
MOST_GROUP_SECTIONS = 24
_CHART_INCHES = (4.7, 3.3)


def page(
    title: str,
    sections: Sequence[Section],
    *,
    source: str = "",
    lead: Sequence[str] = (),
    figures: Sequence[Figure] = (),
    notes: Sequence[str] = (),
) -> str:
    """`lead` is the answer in a few sentences. Each note takes the place of its kind."""
    return _render(
        "page.html",
        title=title,
        sections=sections,
        source=source,
        lead=lead,
        figures=figures,
        notes={kind: of_kind(notes, kind) for kind in ("reading", "doubt", "remark")},
    )


def of_kind(notes: Iterable[str], kind: str) -> list[str]:
    return [note for note in notes if getattr(note, "kind", "remark") == kind]


def report_page(findings: Findings) -> str:
    return _render("report.html", report=_view(findings, "report"), **_details(findings))


def groups_page(groups: dict[str, Findings]) -> str:
    """An overview of all groups, and the advice and curve of the first ones."""
    shown = list(groups.items())[:MOST_GROUP_SECTIONS]
    views = {name: _view(each, f"group{place}") for place, (name, each) in enumerate(shown)}
    return _render("groups.html", overview=group_cells(groups), reports=views)


def framed(page: str) -> str:
    """For a notebook: a frame keeps the page's styles and the notebook's apart."""
    return (
        f'<iframe title="votecast report" sandbox="allow-scripts" srcdoc="{escape(page)}" '
        'style="width:100%;height:900px;border:0"></iframe>'
    )


def _chart(
    draw: Callable[[Findings, Axes], Axes], findings: Findings, label: str, name: str = ""
) -> Markup:
    return inline_svg(partial(draw, findings), name + label, label, _CHART_INCHES)


def _view(findings: Findings, name: str) -> dict[str, Any]:
    selection = findings.voters and findings.voters.selection
    return {
        "headline": sentences.headline(findings),
        "answer": sentences.answer(findings),
        "selection": selection.sentences() if selection else [],
        "selects": bool(selection and selection.advice == "select"),
        "setting": sentences.setting(findings),
        "notes": findings.notes,
        "scores": findings.scores,
        "tells_enough": findings.tells_enough,
        "at_least": findings.record.marks_only,
        "sizes": size_cells(findings),
        "curve": _chart(charts.draw_curve, findings, "The curve over sizes", name),
    }


def _details(findings: Findings) -> dict[str, Any]:
    scores, voters, record = findings.scores, findings.voters, findings.record
    merit: Floats
    if scores:
        candidates = np.flatnonzero(record.scored)
        merit = (scores.margins.right_share - scores.margins.rival_share)[candidates]
    else:
        candidates = np.arange(len(record.ids))
        merit = strongest(record.tally, record.tally.leads)[1]
    worst = candidates[np.argsort(merit, kind="stable")[:MOST_ITEM_ROWS]]
    return {
        "items_chart": _chart(charts.draw_items, findings, "Items by their share of votes"),
        "effects": scores and _chart(charts.draw_effects, findings, "Gains and losses of voting"),
        "place": scores and _chart(charts.draw_place, findings, "One voter against the vote"),
        "voters": voters,
        "voters_chart": voters and _chart(charts.draw_voters, findings, "Each voter's accuracy"),
        "voter_rows": voters.table.head(MOST_VOTER_ROWS).to_dicts() if voters else [],
        "worst": item_table(findings, worst).to_dicts(),
        "item_count": len(candidates),
    }


def _render(template: str, **values: Any) -> str:
    return printable(_environment().get_template(template).render(version=VERSION, **values))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("votecast.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent, counted=counted, short=lambda text: one_line(text or "", 120)
    )
    environment.tests.update(
        table=lambda block: isinstance(block, Table), chart=lambda block: isinstance(block, Chart)
    )
    environment.globals["svg"] = lambda chart, name: inline_svg(
        chart.draw, name, chart.label, _CHART_INCHES
    )
    return environment
