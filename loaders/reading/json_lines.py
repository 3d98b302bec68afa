"""JSON Lines, and JSON arrays of objects, as rows of text."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from kgrec.errors import KgrecError

from .files import File
from .frames import frame_as_text, value_as_text
from .limits import check_row, check_width
from .rows import EMPTY, MEND, Rows

# Numbers stay as they were typed, since they may be ids.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)

Record = dict[str, Any]


def read_json(
    file: File,
    skip_bad_rows: bool,
    pick: Callable[[Record], Record] = lambda record: record,
    sift: Callable[[Rows], None] = lambda rows: None,
) -> Rows:
    """`pick` chooses each object's fields, and `sift` skips rows block by block."""
    rows, frames = Rows(file.name, skip_bad_rows), list[pd.DataFrame]()
    is_array = file.head(whole_lines=False).lstrip().startswith("[")
    for block in [dict(enumerate(whole_json(file), 1))] if is_array else _lines(file, rows):
        records = {line: pick(each) for line, each in block.items() if isinstance(each, dict)}
        if bad := sorted(block.keys() - records.keys()):
            rows.record_bad(bad, "not valid JSON for an object, or cut short", block[bad[0]], MEND)
        if len(block) == 1 and not frames and any(map(_holds_only_objects, records.values())):
            raise KgrecError(
                f"{file.name} is one object of objects. Save it with one object for each row, "
                "as pandas does with orient='records'."
            )
        if records:
            check_width(file.name, len(set().union(*records.values())))
            frame = pd.DataFrame(records.values(), dtype=object).rename(columns=value_as_text)
            rows.frame = frame_as_text(frame, file.name).reindex(range(1, len(frame) + 1))
            rows.frame.index = pd.Index(records)
            sift(rows)
            frames.append(rows.frame.loc[:, ~rows.frame.columns.duplicated()])
    if not frames:
        raise KgrecError(f"{file.name} holds no JSON objects. Check that it is the right file.")
    check_width(file.name, len({column for frame in frames for column in frame.columns}))
    rows.frame = pd.concat(frames).astype("str").fillna("")
    return rows


def whole_json(file: File) -> Any:
    try:
        return _DECODER.decode("".join(file.blocks(whole_lines=False)))
    except (ValueError, RecursionError) as error:
        raise KgrecError(f"{file.name} is not valid JSON ({error}). {MEND}.") from None


def _holds_only_objects(record: Record) -> bool:
    return all(isinstance(each, dict) and "id" not in each for each in record.values())


def _lines(file: File, rows: Rows) -> Iterator[dict[int, object]]:
    """For each block, what its lines hold: the line itself, where that is no JSON."""
    first = 1
    for block in file.blocks():
        lines, found = block.removesuffix("\n").split("\n"), {}
        check_row(file.name, max(map(len, lines)))
        for number, line in enumerate(lines, first):
            try:
                found[number] = _DECODER.decode(line)
            except (ValueError, RecursionError):
                if line.strip():
                    found[number] = line
                else:
                    rows.record([number], EMPTY)
        first += len(lines)
        yield found
