"""Where reading stops. Each limit is far above real use, and listed in docs/reference.md."""

MIB = 2**20

ROW_BYTES = 64 * MIB  # a line or a table row, and so also a cell
RECORD_BYTES = 200 * MIB  # of a log: one sample with its whole transcript, or one labelled task
NESTING = 100  # lists and objects inside each other
COLUMNS = 100_000
DOCUMENT_BYTES = 1024 * MIB  # what cannot be streamed: a JSON document, a workbook's contents
SHEET_CELLS = 100_000_000  # the rectangle that a sheet's cells span
SPARSE_SHEET_CELLS = 10_000_000  # the same, where under one cell in 100 is filled
COUNT = 10**9  # the votes that one row can stand for

# A packed file may always unpack to UNPACKED_BYTES, and beyond it to UNPACKED_RATIO times its size.
UNPACKED_BYTES = 256 * MIB
UNPACKED_RATIO = 500

BATCH_ROWS = 1_000_000
BATCH_BYTES = 16 * MIB
HEAD_BYTES = MIB  # what is looked at to understand a file


def unpacked_limit(packed_bytes: int) -> int:
    return max(UNPACKED_BYTES, UNPACKED_RATIO * packed_bytes)


def in_mib(size: int) -> str:
    return f"{size // MIB:,} MiB"
