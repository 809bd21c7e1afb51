"""A chart as inline SVG that takes its colours and font from the page."""

import io
import re

from markupsafe import Markup, escape
from matplotlib import style
from matplotlib.figure import Figure

from votecast.base.drawing import COLOURS
from votecast.report.blocks import Chart

_INCHES = (4.7, 3.3)
_NOT_NEEDED = re.compile(
    r"<metadata>.*?</metadata>|<style.*?</style>|(?<=<g) id=\"[^\"]*\"|(?<=\n) +", re.DOTALL
)


def inline_svg(chart: Chart, name: str) -> Markup:
    """`name` seeds the ids, which keeps them the same between runs and apart between charts."""
    with style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": name}]):
        figure = Figure(figsize=_INCHES, layout="constrained")
        chart.draw(figure.add_subplot())
        written = io.StringIO()
        figure.savefig(written, format="svg", transparent=True, metadata={"Date": None})
    body = _NOT_NEEDED.sub("", written.getvalue().partition("<svg")[2].partition(">")[2])
    for variable, colour in COLOURS.items():
        body = body.replace(colour, f"var(--{variable})")
    box = f"0 0 {72 * _INCHES[0]:g} {72 * _INCHES[1]:g}"
    return Markup(f'<svg viewBox="{box}" role="img" aria-label="{escape(chart.label)}">{body}')
