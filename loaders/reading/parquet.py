"""Parquet files, measured before they are read: a few kilobytes can stand for terabytes."""

from collections.abc import Iterator
from itertools import accumulate, product

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from .files import File, damaged
from .frames import frame_as_text
from .limits import ALWAYS_EXPANDED, ALWAYS_UNPACKED, CELL_BYTES, check_expansion, check_width


def read_parquet(file: File) -> pd.DataFrame:
    content = pa.BufferReader(file.content())
    try:
        source = parquet.ParquetFile(content)
        check_width(file.name, source.metadata.num_columns)
        for size in accumulate(_sizes(content, source.metadata)):
            check_expansion(file.name, content.size(), size, ALWAYS_EXPANDED)
        frame = source.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(file.name, error) from None
    return frame_as_text(frame, file.name)


def _sizes(content: pa.BufferReader, metadata: parquet.FileMetaData) -> Iterator[int]:
    """Bytes that the cells will take, bit by bit, with no repeat copied."""
    for group, column in product(range(metadata.num_row_groups), range(metadata.num_columns)):
        chunk = metadata.row_group(group).column(column)
        fixed = CELL_BYTES + max(metadata.schema.column(column).length, 0)
        yield chunk.total_uncompressed_size + chunk.num_values * fixed
        # With this encoding, each value may repeat all of the one before it.
        path, prefixed = [chunk.path_in_schema], "DELTA_BYTE_ARRAY" in chunk.encodings
        if chunk.physical_type == "BYTE_ARRAY" and (prefixed or chunk.has_dictionary_page):
            coded = None if prefixed else path
            rows = ALWAYS_UNPACKED // (chunk.total_uncompressed_size * prefixed + 1) + 1
            source = parquet.ParquetFile(content, metadata=metadata, read_dictionary=coded)
            for batch in source.iter_batches(min(rows, chunk.num_values + 1), [group], path):
                yield sum(map(_text_bytes, batch.columns))


def _text_bytes(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    if pa.types.is_struct(cells.type):
        return sum(map(_text_bytes, cells.flatten()))
    return _text_bytes(cells.values) if pa.types.is_nested(cells.type) else int(cells.nbytes)
