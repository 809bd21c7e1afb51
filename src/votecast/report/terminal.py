"""A report as plain text."""

from collections.abc import Iterable
from itertools import groupby

from votecast.base.chart import line_chart
from votecast.base.text import one_line, paragraph, printable, table
from votecast.report import sentences
from votecast.report.blocks import Block, Section, Table
from votecast.report.findings import Findings
from votecast.report.tables import group_cells, size_cells


def blocks_text(blocks: Iterable[Block]) -> str:
    """Sentences that follow each other make one paragraph."""
    parts = []
    for prose, run in groupby(blocks, lambda block: isinstance(block, str)):
        parts.append(("\n" if prose else "\n\n").join(filter(None, map(_block_text, run))))
    return printable("\n\n".join(filter(None, parts)))


def sections_text(sections: Iterable[Section]) -> str:
    texts = ((printable(each.title), blocks_text(each.blocks)) for each in sections)
    return "\n\n".join(f"== {title} ==\n{text}" if title else text for title, text in texts if text)


def _block_text(block: Block) -> str:
    if not isinstance(block, Table):
        return paragraph([block]) if isinstance(block, str) else block.text
    header, *rows = ([one_line(entry, 60) for entry in row] for row in (block.header, *block.rows))
    return "\n".join(filter(None, [block.title, table(header, rows, left=block.words)]))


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
