"""The protocol's calls. Each method has the name of the call that it answers."""

import os
import threading
from collections.abc import Generator, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from grpc import ServicerContext as Context

from logchute import _wire as wire
from logchute._errors import PermanentError
from logchute._handles import Handles
from logchute._proto import plugin_pb2 as pb
from logchute._sink import CommitResult, ExactlyOnceWriter, Rewinder, Sink, SinkBatch, SinkTask, Writer, WriteResult
from logchute._source import Source, SourceBatch, SourceTask, Split


@dataclass
class Reading:
    task: SourceTask
    batches: Iterator[SourceBatch]
    # Held by an ack, which cannot wait for the thread that a read is blocking.
    acking: threading.Lock = field(default_factory=threading.Lock)


class SourceService:
    source: Source

    def __init__(self, kind: type[Source]) -> None:
        self.kind = kind
        self.readings: Handles[Reading] = Handles()

    def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        traits = pb.SourceTraits(local=self.kind.local, delivery=self.kind.delivery)
        return pb.DescribeResponse(spec=wire.encode_spec(self.kind.spec), source=traits)

    def Configure(self, request: pb.ConfigureRequest, context: Context) -> pb.ConfigureResponse:
        self.source = self.kind(wire.decode_config(self.kind.spec, request))
        return pb.ConfigureResponse()

    def Splits(self, request: pb.SplitsRequest, context: Context) -> pb.SplitsResponse:
        return pb.SplitsResponse(
            splits=[
                pb.Split(id=os.fsencode(s.id), version=os.fsencode(s.version), endless=s.endless, size=s.size)
                for s in self.source.splits()
            ]
        )

    def OpenReader(self, request: pb.OpenReaderRequest, context: Context) -> pb.OpenReaderResponse:
        def begin(cancelled: threading.Event) -> Reading:
            s = request.split
            split = Split(os.fsdecode(s.id), os.fsdecode(s.version), s.endless, s.size)
            position = request.position if request.HasField("position") else None
            task = SourceTask(split, position, request.once, request.max_record_bytes, cancelled)
            return Reading(task, iter(self.source.read(task)))

        self.readings.open(request.id, context, begin)
        return pb.OpenReaderResponse()

    def Read(self, request: pb.ReadRequest, context: Context) -> pb.ReadResponse:
        def read(reading: Reading) -> pb.ReadResponse:
            try:
                batch = next(reading.batches)
            except StopIteration:
                return pb.ReadResponse(end=True)
            if not isinstance(batch, SourceBatch) or not isinstance(batch.position, bytes):
                raise PermanentError("read must yield a SourceBatch whose position is bytes")
            return pb.ReadResponse(
                records=wire.pack(batch.records),
                rejected=wire.encode_rejections(batch.rejected),
                position=batch.position,
                progress=batch.progress,
            )

        return self.readings.use(request.id, context, read)

    def Ack(self, request: pb.AckRequest, context: Context) -> pb.AckResponse:
        reading = self.readings[request.id].opened()
        with reading.acking:
            self.source.ack(reading.task, request.position)
        return pb.AckResponse()

    def CloseReader(self, request: pb.CloseRequest, context: Context) -> pb.CloseResponse:
        def close(reading: Reading) -> None:
            with reading.acking:
                try:
                    if isinstance(reading.batches, Generator):
                        reading.batches.close()
                finally:
                    self.source.close(reading.task)

        self.readings.close(request.id, close)
        return pb.CloseResponse()


class SinkService:
    sink: Sink

    def __init__(self, kind: type[Sink]) -> None:
        self.kind = kind
        self.writers: Handles[Writer] = Handles()

    def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        traits = pb.SinkTraits(delivery=self.kind.delivery)
        return pb.DescribeResponse(spec=wire.encode_spec(self.kind.spec), sink=traits)

    def Configure(self, request: pb.ConfigureRequest, context: Context) -> pb.ConfigureResponse:
        self.sink = self.kind(wire.decode_config(self.kind.spec, request))
        return pb.ConfigureResponse(location=wire.text(self.sink.location()))

    def OpenWriter(self, request: pb.OpenWriterRequest, context: Context) -> pb.OpenWriterResponse:
        def begin(cancelled: threading.Event) -> Writer:
            task = SinkTask(
                cluster_id=request.cluster_id,
                group=request.group,
                partitions=[wire.decode_partition(partition) for partition in request.partitions],
                start=wire.decode_positions(request.start),
                earliest=wire.decode_positions(request.earliest),
                memory=request.memory,
                spill_dir=Path(os.fsdecode(request.spill_dir)),
                cancelled=cancelled,
            )
            return self.sink.open(task)

        def describe(writer: Writer) -> pb.OpenWriterResponse:
            if isinstance(writer, ExactlyOnceWriter):
                resume, rewinds = wire.encode_positions(writer.resume()), isinstance(writer, Rewinder)
                return pb.OpenWriterResponse(exactly_once=pb.ExactlyOnce(resume=resume, rewinds=rewinds))
            if callable(getattr(writer, "resume", None)):
                raise PermanentError("a writer that has a resume method must subclass ExactlyOnceWriter")
            return pb.OpenWriterResponse()

        self.writers.open(request.id, context, begin)
        return self.writers.use(request.id, context, describe)

    def Write(self, request: pb.WriteRequest, context: Context) -> pb.WriteResponse:
        batch = SinkBatch(
            partition=wire.decode_partition(request.partition),
            start=wire.decode_position(request.start),
            end=wire.decode_position(request.end),
            records=wire.unpack(request.records),
            filtered=request.filtered,
            dead=request.dead,
            gap=request.gap,
        )
        # A method that forgets to return has still done its work, which an error would repeat.
        result = self.writers.use(request.id, context, lambda writer: writer.write(batch)) or WriteResult()
        return pb.WriteResponse(rejected=wire.encode_rejections(result.rejected), pending=result.pending)

    def Commit(self, request: pb.CommitRequest, context: Context) -> pb.CommitResponse:
        result = self.writers.use(request.id, context, lambda writer: writer.commit()) or CommitResult()
        return pb.CommitResponse(**asdict(result))

    def Rewind(self, request: pb.RewindRequest, context: Context) -> pb.RewindResponse:
        def rewind(writer: Writer) -> None:
            if not isinstance(writer, Rewinder):
                raise PermanentError("the writer cannot rewind")
            writer.rewind(wire.decode_positions(request.to))

        self.writers.use(request.id, context, rewind)
        return pb.RewindResponse()

    def CloseWriter(self, request: pb.CloseRequest, context: Context) -> pb.CloseResponse:
        self.writers.close(request.id, lambda writer: writer.close())
        return pb.CloseResponse()
