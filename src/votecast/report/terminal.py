"""A report as plain text."""

from votecast.base.chart import line_chart
from votecast.base.text import one_line, paragraph, printable, table
from votecast.report import sentences
from votecast.report.findings import Findings
from votecast.report.tables import group_cells, size_cells


def report_text(findings: Findings) -> str:
    blocks = [paragraph(sentences.answer(findings))]
    voters = findings.voters
    selection = voters.selection.sentences() if voters and voters.selection else []
    blocks.append(paragraph(selection[:2]))
    cells = size_cells(findings)
    blocks.append(table(cells.header, cells.rows))
    if len(curve := findings.outcome.curve) > 2:
        marks = ["." if kind == "forecast" else "*" for kind in curve["kind"]]
        values = curve.to_series(1).to_list()
        blocks.append(line_chart(curve["size"].to_list(), values, marks=marks))
    blocks.append(paragraph([*selection[2:], *(voters.sentences() if voters else [])]))
    blocks.append(paragraph([sentences.setting(findings)]))
    return printable("\n\n".join(filter(None, blocks)))


def groups_text(groups: dict[str, Findings]) -> str:
    cells = group_cells(groups)
    blocks = [table(cells.header, [[one_line(cell) for cell in row] for row in cells.rows], left=1)]
    if any(
        each.tells_enough and each.scores and each.scores.still_rising for each in groups.values()
    ):
        blocks[0] += "\n  +: the curve is still rising where the votes end"
    blocks += [f"== {one_line(name, 80)} ==\n{report_text(each)}" for name, each in groups.items()]
    return "\n\n".join(blocks)
