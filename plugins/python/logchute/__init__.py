"""The SDK for Logchute's plugins: subclass Source or Sink, and pass the class to serve.

A connector does its own I/O and nothing more. Logchute owns the log, group membership, retries, commit timing
and dead letters. When a method raises, Logchute closes the reader or writer and, after a pause, opens a new one
at the last durable position, unless the error is a PermanentError.
"""

from logchute._errors import ConflictError, OptionError, PermanentError, RecordTooLargeError
from logchute._record import Partition, Position, Record, Rejection
from logchute._serve import serve
from logchute._sink import CommitResult, ExactlyOnceWriter, Rewinder, Sink, SinkBatch, SinkTask, Writer, WriteResult
from logchute._source import Source, SourceBatch, SourceTask, Split
from logchute._spec import Config, Delivery, Option, Spec

__all__ = [
    "CommitResult",
    "Config",
    "ConflictError",
    "Delivery",
    "ExactlyOnceWriter",
    "Option",
    "OptionError",
    "Partition",
    "PermanentError",
    "Position",
    "Record",
    "RecordTooLargeError",
    "Rejection",
    "Rewinder",
    "Sink",
    "SinkBatch",
    "SinkTask",
    "Source",
    "SourceBatch",
    "SourceTask",
    "Spec",
    "Split",
    "WriteResult",
    "Writer",
    "serve",
]
