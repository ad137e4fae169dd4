from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Error(_message.Message):
    __slots__ = ("message", "permanent", "conflict", "option", "record_too_large")
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    PERMANENT_FIELD_NUMBER: _ClassVar[int]
    CONFLICT_FIELD_NUMBER: _ClassVar[int]
    OPTION_FIELD_NUMBER: _ClassVar[int]
    RECORD_TOO_LARGE_FIELD_NUMBER: _ClassVar[int]
    message: str
    permanent: bool
    conflict: bool
    option: _containers.RepeatedScalarFieldContainer[str]
    record_too_large: RecordTooLarge
    def __init__(self, message: _Optional[str] = ..., permanent: _Optional[bool] = ..., conflict: _Optional[bool] = ..., option: _Optional[_Iterable[str]] = ..., record_too_large: _Optional[_Union[RecordTooLarge, _Mapping]] = ...) -> None: ...

class RecordTooLarge(_message.Message):
    __slots__ = ("where", "bytes")
    WHERE_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    where: str
    bytes: int
    def __init__(self, where: _Optional[str] = ..., bytes: _Optional[int] = ...) -> None: ...

class DescribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DescribeResponse(_message.Message):
    __slots__ = ("spec", "source", "sink")
    SPEC_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SINK_FIELD_NUMBER: _ClassVar[int]
    spec: Spec
    source: SourceTraits
    sink: SinkTraits
    def __init__(self, spec: _Optional[_Union[Spec, _Mapping]] = ..., source: _Optional[_Union[SourceTraits, _Mapping]] = ..., sink: _Optional[_Union[SinkTraits, _Mapping]] = ...) -> None: ...

class SourceTraits(_message.Message):
    __slots__ = ("local", "delivery")
    LOCAL_FIELD_NUMBER: _ClassVar[int]
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    local: bool
    delivery: str
    def __init__(self, local: _Optional[bool] = ..., delivery: _Optional[str] = ...) -> None: ...

class SinkTraits(_message.Message):
    __slots__ = ("delivery",)
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    delivery: str
    def __init__(self, delivery: _Optional[str] = ...) -> None: ...

class Spec(_message.Message):
    __slots__ = ("name", "summary", "options")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    summary: str
    options: _containers.RepeatedCompositeFieldContainer[Option]
    def __init__(self, name: _Optional[str] = ..., summary: _Optional[str] = ..., options: _Optional[_Iterable[_Union[Option, _Mapping]]] = ...) -> None: ...

class Option(_message.Message):
    __slots__ = ("name", "doc", "type", "list", "required", "default", "choices", "secret", "options")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DOC_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    REQUIRED_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    name: str
    doc: str
    type: str
    list: bool
    required: bool
    default: str
    choices: _containers.RepeatedScalarFieldContainer[str]
    secret: bool
    options: _containers.RepeatedCompositeFieldContainer[Option]
    def __init__(self, name: _Optional[str] = ..., doc: _Optional[str] = ..., type: _Optional[str] = ..., list: _Optional[bool] = ..., required: _Optional[bool] = ..., default: _Optional[str] = ..., choices: _Optional[_Iterable[str]] = ..., secret: _Optional[bool] = ..., options: _Optional[_Iterable[_Union[Option, _Mapping]]] = ...) -> None: ...

class ConfigureRequest(_message.Message):
    __slots__ = ("dir", "values")
    DIR_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    dir: bytes
    values: bytes
    def __init__(self, dir: _Optional[bytes] = ..., values: _Optional[bytes] = ...) -> None: ...

class ConfigureResponse(_message.Message):
    __slots__ = ("errors", "location")
    ERRORS_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    errors: _containers.RepeatedCompositeFieldContainer[Error]
    location: str
    def __init__(self, errors: _Optional[_Iterable[_Union[Error, _Mapping]]] = ..., location: _Optional[str] = ...) -> None: ...

class Records(_message.Message):
    __slots__ = ("key_sizes", "value_sizes", "timestamps", "offsets", "header_counts", "header_sizes", "data")
    KEY_SIZES_FIELD_NUMBER: _ClassVar[int]
    VALUE_SIZES_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMPS_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    HEADER_COUNTS_FIELD_NUMBER: _ClassVar[int]
    HEADER_SIZES_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    key_sizes: _containers.RepeatedScalarFieldContainer[int]
    value_sizes: _containers.RepeatedScalarFieldContainer[int]
    timestamps: _containers.RepeatedScalarFieldContainer[int]
    offsets: _containers.RepeatedScalarFieldContainer[int]
    header_counts: _containers.RepeatedScalarFieldContainer[int]
    header_sizes: _containers.RepeatedScalarFieldContainer[int]
    data: bytes
    def __init__(self, key_sizes: _Optional[_Iterable[int]] = ..., value_sizes: _Optional[_Iterable[int]] = ..., timestamps: _Optional[_Iterable[int]] = ..., offsets: _Optional[_Iterable[int]] = ..., header_counts: _Optional[_Iterable[int]] = ..., header_sizes: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ...) -> None: ...

class Rejection(_message.Message):
    __slots__ = ("index", "reason")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    index: int
    reason: str
    def __init__(self, index: _Optional[int] = ..., reason: _Optional[str] = ...) -> None: ...

class CloseRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class CloseResponse(_message.Message):
    __slots__ = ("error",)
    ERROR_FIELD_NUMBER: _ClassVar[int]
    error: Error
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class Split(_message.Message):
    __slots__ = ("id", "version", "endless", "size")
    ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ENDLESS_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    id: bytes
    version: bytes
    endless: bool
    size: int
    def __init__(self, id: _Optional[bytes] = ..., version: _Optional[bytes] = ..., endless: _Optional[bool] = ..., size: _Optional[int] = ...) -> None: ...

class SplitsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class SplitsResponse(_message.Message):
    __slots__ = ("error", "splits")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    SPLITS_FIELD_NUMBER: _ClassVar[int]
    error: Error
    splits: _containers.RepeatedCompositeFieldContainer[Split]
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ..., splits: _Optional[_Iterable[_Union[Split, _Mapping]]] = ...) -> None: ...

class OpenReaderRequest(_message.Message):
    __slots__ = ("id", "split", "position", "once", "max_record_bytes")
    ID_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    ONCE_FIELD_NUMBER: _ClassVar[int]
    MAX_RECORD_BYTES_FIELD_NUMBER: _ClassVar[int]
    id: int
    split: Split
    position: bytes
    once: bool
    max_record_bytes: int
    def __init__(self, id: _Optional[int] = ..., split: _Optional[_Union[Split, _Mapping]] = ..., position: _Optional[bytes] = ..., once: _Optional[bool] = ..., max_record_bytes: _Optional[int] = ...) -> None: ...

class OpenReaderResponse(_message.Message):
    __slots__ = ("error",)
    ERROR_FIELD_NUMBER: _ClassVar[int]
    error: Error
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class ReadRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class ReadResponse(_message.Message):
    __slots__ = ("error", "end", "records", "rejected", "position", "progress")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    error: Error
    end: bool
    records: Records
    rejected: _containers.RepeatedCompositeFieldContainer[Rejection]
    position: bytes
    progress: int
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ..., end: _Optional[bool] = ..., records: _Optional[_Union[Records, _Mapping]] = ..., rejected: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ..., position: _Optional[bytes] = ..., progress: _Optional[int] = ...) -> None: ...

class AckRequest(_message.Message):
    __slots__ = ("id", "position")
    ID_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    id: int
    position: bytes
    def __init__(self, id: _Optional[int] = ..., position: _Optional[bytes] = ...) -> None: ...

class AckResponse(_message.Message):
    __slots__ = ("error",)
    ERROR_FIELD_NUMBER: _ClassVar[int]
    error: Error
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class Partition(_message.Message):
    __slots__ = ("topic", "index")
    TOPIC_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    topic: str
    index: int
    def __init__(self, topic: _Optional[str] = ..., index: _Optional[int] = ...) -> None: ...

class Position(_message.Message):
    __slots__ = ("topic_id", "offset", "epoch")
    TOPIC_ID_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    topic_id: str
    offset: int
    epoch: int
    def __init__(self, topic_id: _Optional[str] = ..., offset: _Optional[int] = ..., epoch: _Optional[int] = ...) -> None: ...

class PartitionPosition(_message.Message):
    __slots__ = ("partition", "position")
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    partition: Partition
    position: Position
    def __init__(self, partition: _Optional[_Union[Partition, _Mapping]] = ..., position: _Optional[_Union[Position, _Mapping]] = ...) -> None: ...

class OpenWriterRequest(_message.Message):
    __slots__ = ("id", "cluster_id", "group", "partitions", "start", "earliest", "memory", "spill_dir")
    ID_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_ID_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    EARLIEST_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    SPILL_DIR_FIELD_NUMBER: _ClassVar[int]
    id: int
    cluster_id: str
    group: str
    partitions: _containers.RepeatedCompositeFieldContainer[Partition]
    start: _containers.RepeatedCompositeFieldContainer[PartitionPosition]
    earliest: _containers.RepeatedCompositeFieldContainer[PartitionPosition]
    memory: int
    spill_dir: bytes
    def __init__(self, id: _Optional[int] = ..., cluster_id: _Optional[str] = ..., group: _Optional[str] = ..., partitions: _Optional[_Iterable[_Union[Partition, _Mapping]]] = ..., start: _Optional[_Iterable[_Union[PartitionPosition, _Mapping]]] = ..., earliest: _Optional[_Iterable[_Union[PartitionPosition, _Mapping]]] = ..., memory: _Optional[int] = ..., spill_dir: _Optional[bytes] = ...) -> None: ...

class OpenWriterResponse(_message.Message):
    __slots__ = ("error", "exactly_once")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    EXACTLY_ONCE_FIELD_NUMBER: _ClassVar[int]
    error: Error
    exactly_once: ExactlyOnce
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ..., exactly_once: _Optional[_Union[ExactlyOnce, _Mapping]] = ...) -> None: ...

class ExactlyOnce(_message.Message):
    __slots__ = ("resume", "rewinds")
    RESUME_FIELD_NUMBER: _ClassVar[int]
    REWINDS_FIELD_NUMBER: _ClassVar[int]
    resume: _containers.RepeatedCompositeFieldContainer[PartitionPosition]
    rewinds: bool
    def __init__(self, resume: _Optional[_Iterable[_Union[PartitionPosition, _Mapping]]] = ..., rewinds: _Optional[bool] = ...) -> None: ...

class WriteRequest(_message.Message):
    __slots__ = ("id", "partition", "start", "end", "records", "filtered", "dead", "gap")
    ID_FIELD_NUMBER: _ClassVar[int]
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    FILTERED_FIELD_NUMBER: _ClassVar[int]
    DEAD_FIELD_NUMBER: _ClassVar[int]
    GAP_FIELD_NUMBER: _ClassVar[int]
    id: int
    partition: Partition
    start: Position
    end: Position
    records: Records
    filtered: int
    dead: int
    gap: str
    def __init__(self, id: _Optional[int] = ..., partition: _Optional[_Union[Partition, _Mapping]] = ..., start: _Optional[_Union[Position, _Mapping]] = ..., end: _Optional[_Union[Position, _Mapping]] = ..., records: _Optional[_Union[Records, _Mapping]] = ..., filtered: _Optional[int] = ..., dead: _Optional[int] = ..., gap: _Optional[str] = ...) -> None: ...

class WriteResponse(_message.Message):
    __slots__ = ("error", "rejected", "pending")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    REJECTED_FIELD_NUMBER: _ClassVar[int]
    PENDING_FIELD_NUMBER: _ClassVar[int]
    error: Error
    rejected: _containers.RepeatedCompositeFieldContainer[Rejection]
    pending: int
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ..., rejected: _Optional[_Iterable[_Union[Rejection, _Mapping]]] = ..., pending: _Optional[int] = ...) -> None: ...

class CommitRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class CommitResponse(_message.Message):
    __slots__ = ("error", "landed", "rescued", "tombstones", "late", "files")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    LANDED_FIELD_NUMBER: _ClassVar[int]
    RESCUED_FIELD_NUMBER: _ClassVar[int]
    TOMBSTONES_FIELD_NUMBER: _ClassVar[int]
    LATE_FIELD_NUMBER: _ClassVar[int]
    FILES_FIELD_NUMBER: _ClassVar[int]
    error: Error
    landed: int
    rescued: int
    tombstones: int
    late: int
    files: int
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ..., landed: _Optional[int] = ..., rescued: _Optional[int] = ..., tombstones: _Optional[int] = ..., late: _Optional[int] = ..., files: _Optional[int] = ...) -> None: ...

class RewindRequest(_message.Message):
    __slots__ = ("id", "to")
    ID_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    id: int
    to: _containers.RepeatedCompositeFieldContainer[PartitionPosition]
    def __init__(self, id: _Optional[int] = ..., to: _Optional[_Iterable[_Union[PartitionPosition, _Mapping]]] = ...) -> None: ...

class RewindResponse(_message.Message):
    __slots__ = ("error",)
    ERROR_FIELD_NUMBER: _ClassVar[int]
    error: Error
    def __init__(self, error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...
