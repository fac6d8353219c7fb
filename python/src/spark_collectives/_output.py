"""Encodes what a rank's function returns."""

from collections.abc import Iterator

import pyarrow as pa

from spark_collectives._conform import conform

_BATCH_BYTES = 16 << 20
_MAX_MESSAGE_BYTES = 1 << 30


def encode(result: object, schema_message: bytes) -> Iterator[pa.Buffer]:
    """Return the record batches of a table, or of an iterator of tables, as IPC messages."""
    schema = pa.ipc.read_schema(pa.py_buffer(schema_message))
    for piece in result if isinstance(result, Iterator) else (result,):
        if piece is not None:
            table = conform(piece, schema)
            rows = max(1, table.num_rows * _BATCH_BYTES // max(1, table.nbytes))
            for batch in table.to_batches(rows):
                yield from _messages(batch)


def _messages(batch: pa.RecordBatch) -> Iterator[pa.Buffer]:
    if batch.num_rows > 1 and batch.nbytes > 2 * _BATCH_BYTES:
        yield from _messages(batch.slice(0, batch.num_rows // 2))
        yield from _messages(batch.slice(batch.num_rows // 2))
    elif batch.nbytes > _MAX_MESSAGE_BYTES:
        raise ValueError(f"A row of {batch.nbytes} bytes is past the limit of 1 GiB. Split it up.")
    elif batch.num_rows:
        yield batch.serialize()
