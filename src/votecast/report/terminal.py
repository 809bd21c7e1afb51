"""Blocks as plain text."""

from collections.abc import Iterable
from itertools import groupby

from votecast.base.text import one_line, paragraph, printable, table
from votecast.report.blocks import Block, Section, Table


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
    header, *rows = ([one_line(entry, 200) for entry in row] for row in (block.header, *block.rows))
    return "\n".join(filter(None, [block.title, table(header, rows, left=block.words)]))
