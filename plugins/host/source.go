package host

import (
	"context"
	"io"
	"time"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
	"github.com/logchute/logchute/plugins/sdk"
)

type source struct{ *connector }

func (s source) Splits(ctx context.Context) ([]sdk.Split, error) {
	p, err := s.process(ctx, nil)
	if err != nil {
		return nil, err
	}
	response, err := call(ctx, p, "Splits", p.timeout, pb.NewSourceClient(p.conn).Splits, &pb.SplitsRequest{})
	return wire.Each(response.GetSplits(), wire.DecodeSplit), err
}

func (s source) Open(ctx context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	p, err := s.process(ctx, task.Log)
	if err != nil {
		return nil, err
	}
	r := &reader{process: p, client: pb.NewSourceClient(p.conn), id: p.lastID.Add(1), readLimit: p.timeout}
	if task.Split.Endless && !task.Once {
		r.readLimit = noLimit
	}
	if _, err := call(ctx, p, "Open", p.timeout, r.client.OpenReader, &pb.OpenReaderRequest{
		Id: r.id, Split: wire.EncodeSplit(task.Split), Position: task.Position, Once: task.Once, MaxRecordBytes: int64(task.MaxRecordBytes),
	}); err != nil {
		_ = r.Close() // The first error is the one that explains.
		return nil, err
	}
	return r, nil
}

// reader belongs to one process, and fails for good when that ends.
type reader struct {
	process   *process
	client    pb.SourceClient
	id        uint64
	readLimit time.Duration
}

func (r *reader) Read(ctx context.Context) (batch sdk.SourceBatch, err error) {
	response, err := call(ctx, r.process, "Read", r.readLimit, r.client.Read, &pb.ReadRequest{Id: r.id})
	if err != nil {
		return batch, err
	} else if response.End {
		return batch, io.EOF
	}
	batch.Position, batch.Progress = response.Position, response.Progress
	if batch.Records, err = wire.Unpack(nil, response.Records); err == nil {
		batch.Rejected, err = wire.DecodeRejections(response.Rejected, len(batch.Records))
	}
	if err != nil {
		return sdk.SourceBatch{}, sdk.Permanent(r.process.misbehaved(err))
	}
	return batch, nil
}

func (r *reader) Ack(ctx context.Context, position []byte) error {
	_, err := call(ctx, r.process, "Ack", r.process.timeout, r.client.Ack, &pb.AckRequest{Id: r.id, Position: position})
	return err
}

func (r *reader) Close() error { return r.process.closeHandle(r.id, r.client.CloseReader) }
