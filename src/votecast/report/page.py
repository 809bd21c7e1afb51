"""Blocks as one web page, which needs no network and no script."""

from collections.abc import Sequence
from functools import cache
from html import escape
from typing import TYPE_CHECKING

from votecast.base.text import of_kind, printable
from votecast.base.version import VERSION
from votecast.report.blocks import Chart, Figure, Section, Table

if TYPE_CHECKING:
    from jinja2 import Template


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
    html = _template().render(
        title=title,
        sections=sections,
        source=source,
        lead=lead,
        figures=figures,
        notes={kind: of_kind(notes, kind) for kind in ("reading", "doubt", "remark")},
    )
    return printable(html)


def framed(page: str) -> str:
    """For a notebook: a frame keeps the page's styles and the notebook's apart."""
    return (
        f'<iframe title="votecast report" sandbox="allow-scripts" srcdoc="{escape(page)}" '
        'style="width:100%;height:900px;border:0"></iframe>'
    )


@cache
def _template() -> "Template":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from votecast.report.svg import inline_svg

    environment = Environment(
        loader=PackageLoader("votecast.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.tests["chart"] = lambda block: isinstance(block, Chart)
    return environment.get_template("page.html", globals={"svg": inline_svg, "version": VERSION})
