package host

import (
	"context"
	"maps"

	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
	"github.com/logchute/logchute/plugins/sdk"
)

var _ table.Completer = (*writer)(nil)

type sink struct{ *connector }

// Location is empty if the plugin does not say.
func (s sink) Location() string { return s.location }

func (s sink) Open(ctx context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	p, err := s.process(ctx, task.Log)
	if err != nil {
		return nil, err
	}
	w := &writer{process: p, client: pb.NewSinkClient(p.conn), id: p.lastID.Add(1)}
	response, err := call(ctx, p, "Open", p.timeout, w.client.OpenWriter, &pb.OpenWriterRequest{
		Id: w.id, ClusterId: task.ClusterID, Group: task.Group, Partitions: wire.Each(task.Partitions, wire.EncodePartition),
		Start: wire.EncodePositions(task.Start), Earliest: wire.EncodePositions(task.Earliest),
		Memory: task.Memory, SpillDir: []byte(task.SpillDir),
	})
	if err != nil {
		_ = w.Close() // The first error is the one that explains.
		return nil, err
	}
	if response.ExactlyOnce == nil {
		return w, nil
	}
	exact := exactWriter{w, wire.DecodePositions(response.ExactlyOnce.Resume)}
	if response.ExactlyOnce.Rewinds {
		return rewinder{exact}, nil
	}
	return exact, nil
}

// writer belongs to one process. What it holds is lost with that, so it must
// never go on in the next.
type writer struct {
	process *process
	client  pb.SinkClient
	id      uint64
	packed  pb.Records
}

func (w *writer) Write(ctx context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error) {
	wire.Pack(&w.packed, batch.Records)
	response, err := call(ctx, w.process, "Write", w.process.timeout, w.client.Write, &pb.WriteRequest{
		Id: w.id, Partition: wire.EncodePartition(batch.Partition), Start: wire.EncodePosition(batch.From), End: wire.EncodePosition(batch.To),
		Records: &w.packed, Filtered: batch.Filtered, Dead: batch.Dead, Gap: batch.Gap,
	})
	if err != nil {
		return sdk.WriteResult{}, err
	}
	rejected, err := wire.DecodeRejections(response.Rejected, len(batch.Records))
	if err != nil {
		return sdk.WriteResult{}, sdk.Permanent(w.process.misbehaved(err))
	}
	return sdk.WriteResult{Rejected: rejected, Pending: response.Pending}, nil
}

func (w *writer) Commit(ctx context.Context) (sdk.CommitResult, error) {
	r, err := call(ctx, w.process, "Commit", w.process.timeout, w.client.Commit, &pb.CommitRequest{Id: w.id})
	if err != nil {
		return sdk.CommitResult{}, err
	}
	return sdk.CommitResult{Landed: r.Landed, Rescued: r.Rescued, Tombstones: r.Tombstones, Late: r.Late, Files: r.Files}, nil
}

// Complete marks nothing. It is what the runtime asks of a writer every few
// seconds, so this is how a sink that is idle, or is waiting to commit, learns
// that its process has gone.
func (w *writer) Complete(context.Context, func() (map[sdk.Partition]sdk.Position, error)) error {
	if w.process.alive() {
		return nil
	}
	return w.process.cause()
}

func (w *writer) Close() error { return w.process.closeHandle(w.id, w.client.CloseWriter) }

type exactWriter struct {
	*writer
	resume map[sdk.Partition]sdk.Position
}

func (w exactWriter) Resume() map[sdk.Partition]sdk.Position { return maps.Clone(w.resume) }

type rewinder struct{ exactWriter }

func (w rewinder) Rewind(ctx context.Context, to map[sdk.Partition]sdk.Position) error {
	_, err := call(ctx, w.process, "Rewind", w.process.timeout, w.client.Rewind, &pb.RewindRequest{Id: w.id, To: wire.EncodePositions(to)})
	return err
}
