"""Reads the points of a text table. docs/examples.md gives the rules; what breaks one is refused.

The csv module splits the lines. pandas would fill up a short line with NaN, and so hide a shift.
"""

import csv
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

AXES = ("x", "y", "z")
_MISSING = {"", "na", "n/a", "#n/a", "null"}
# The mark, and a label such as "columns:". A spreadsheet's #N/A or #DIV/0! starts no comment.
_COMMENT = re.compile(r"\s*(//+|#(?!N/A|[A-Z/0]+[!?])#*)([\w ]*:)?")
_SKIP = "--skip-rows N leaves out the first N lines"


class _Row(NamedTuple):
    line: int
    cells: list[str]
    comment: bool


def read_table(
    text: str, columns: Sequence[str] | None, skip_rows: int | None, counted: bool
) -> list[list[float]]:
    """The table's points. Raises ValueError with the cause.

    Args:
        text: The whole file.
        columns: The names of three columns, or their positions from 1.
        skip_rows: How many lines come before the table.
        counted: The file is PTS, where each scan starts with its number of points.
    """
    rows = _split(text, skip_rows or 0)
    by_position = columns is not None and all(map(str.isdecimal, columns))
    wanted = [name.lower() for name in columns] if columns and not by_position else list(AXES)
    counted = counted and _remove_counts(rows)
    header, body = _header_and_body(rows, wanted)
    names = [cell.lower() for cell in header.cells] if header else []
    named = {*wanted} <= {*names}

    first = body[0]
    if not named and skip_rows is None:
        _refuse_unclear_start(first, titled=header is not None)
    model = header if header and named else first
    for row in body:
        if len(row.cells) != len(model.cells):
            raise ValueError(
                f"line {model.line} has {len(model.cells)} columns, but line {row.line} has "
                f"{len(row.cells)}; if the table starts later, {_SKIP}"
            )

    if columns and by_position:
        places = [int(position) - 1 for position in columns]
        if not all(0 <= place < len(first.cells) for place in places):
            raise ValueError(f"has columns 1 to {len(first.cells)}, not {','.join(columns)}")
    elif named:
        if twice := [name for name in wanted if names.count(name) > 1]:
            raise ValueError(f"has two columns named {twice[0]}; give --columns by position")
        places = [names.index(name) for name in wanted]
    elif columns:
        raise ValueError(f"has no header that names {','.join(columns)}")
    else:
        places = [0, 1, 2] if counted and len(first.cells) >= 3 else _only_three(body, names)
    return [[_coordinate(row, place) for place in places] for row in body]


def _split(text: str, skip_rows: int) -> list[_Row]:
    """The cells of each line that is not blank."""
    lines = text.splitlines()[skip_rows:]
    data = [line for line in lines if line.strip() and not _COMMENT.match(line)]
    separators = [s for s in "\t;," if 2 * sum(line.count(s) >= 2 for line in data) > len(data)]
    rows = []
    for number, line in enumerate(lines, start=skip_rows + 1):
        if comment := _COMMENT.match(line):
            line = line[comment.end() :]
        if separators and separators[0] in line:
            reader = csv.reader([line + "\n"], delimiter=separators[0], skipinitialspace=True)
        else:
            reader = csv.reader([" ".join(line.split()) + "\n"], delimiter=" ")
        if cells := next(reader):
            if cells[-1].endswith("\n") and not comment:
                raise ValueError(f"line {number} ends inside quotes; a cell must fit on one line")
            rows.append(_Row(number, [cell.strip() for cell in cells], bool(comment)))
    return rows


def _remove_counts(rows: list[_Row]) -> bool:
    """Checks and removes the counts of a PTS file. False if it has none."""
    is_count = [not r.comment and len(r.cells) == 1 and r.cells[0].isdecimal() for r in rows]
    stated = sum(int(row.cells[0]) for row, count in zip(rows, is_count, strict=True) if count)
    rows[:] = [row for row, count in zip(rows, is_count, strict=True) if not count]
    if any(is_count) and (found := sum(not row.comment for row in rows)) != stated:
        raise ValueError(f"has {found} of its {stated} points")
    return any(is_count)


def _header_and_body(rows: list[_Row], wanted: list[str]) -> tuple[_Row | None, list[_Row]]:
    """The line with the wanted names, or else the last of words alone; and the lines below it."""
    top = list(takewhile(lambda row: row.comment or _count_values(row) < 3, rows))
    width = len(rows[len(top)].cells) if len(top) < len(rows) else 0
    headers = [
        row
        for row in top
        if {*wanted} <= {cell.lower() for cell in row.cells}
        and (not row.comment or len(row.cells) == width)
    ]
    if not headers:
        words = takewhile(lambda row: not _count_values(row), (r for r in top if not r.comment))
        headers = [row for row in words if any(row.cells)]
    header = headers[-1] if headers else None
    body = [row for row in rows if not row.comment and row.line > (header.line if header else 0)]
    if not body:
        raise ValueError("has no line of numbers")
    return header, body


def _refuse_unclear_start(first: _Row, titled: bool) -> None:
    cells = [cell for cell in first.cells if cell]
    if not titled and cells == [str(i) for i in range(max(2, len(cells)))]:
        other = "pandas' default header"
    elif titled and not cells:
        other = "a gap below the title"
    else:
        return
    raise ValueError(
        f"line {first.line} may be a point or {other}; give --skip-rows {first.line} to leave it "
        f"out, or --skip-rows {first.line - 1} to keep it"
    )


def _only_three(body: list[_Row], names: list[str]) -> list[int]:
    """The places of the columns, if there are three. One with no name and no value is padding."""
    width = len(body[0].cells)
    names = names if len(names) == width else [""] * width
    places = [i for i in range(width) if names[i] or any(row.cells[i] for row in body)]
    misplaced = any(names[i] in {*AXES} - {axis} for i, axis in zip(places, AXES, strict=False))
    if len(places) < 3:
        raise ValueError("has fewer than 3 columns")
    if len(places) > 3 or misplaced:
        raise ValueError(
            f"has {len(places)} columns, and no header that names x, y and z; choose three with "
            f"--columns, by name or by position from 1, of: {' | '.join(body[0].cells)}"
        )
    return places


def _number(cell: str) -> float | None:
    try:
        return float("nan" if cell.lower() in _MISSING else cell)
    except ValueError:
        return None


def _count_values(row: _Row) -> int:
    """A decimal comma counts, so that its line is refused and not taken for a title."""
    return sum(_number(cell.replace(",", ".")) is not None for cell in row.cells if cell)


def _coordinate(row: _Row, place: int) -> float:
    cell = row.cells[place]
    if (value := _number(cell)) is None:
        advice = "write a decimal point, and no commas" if "," in cell else _SKIP
        raise ValueError(f"line {row.line}, column {place + 1}: {cell!r} is not a number; {advice}")
    return value
