package database

import (
	"bytes"
	"context"

	"github.com/go-faster/jx"

	"github.com/logchute/logchute/plugins/sdk"
)

// BatchBytes is how large a batch grows before it is handed over.
const BatchBytes = 512 << 10

// Batch collects the records of one Read. A record is written to the Writer,
// key first, and then kept with Add or dropped with Discard.
type Batch struct {
	jx.Writer
	Records []sdk.Record
	// kept is how much of the buffer belongs to Records.
	kept                  int
	limit, maxRecordBytes int
}

// Pending returns what has been written since the last record.
func (b *Batch) Pending() []byte { return b.Buf[b.kept:len(b.Buf):len(b.Buf)] }

// Discard drops what is pending.
func (b *Batch) Discard() { b.Buf = b.Buf[:b.kept] }

// Add makes a record of what is pending, of which keyBytes are its key. where
// names the record if the topic cannot take it.
func (b *Batch) Add(keyBytes int, where func() string) error {
	pending := b.Pending()
	if len(pending) > b.maxRecordBytes {
		return &sdk.RecordTooLargeError{Where: where(), Bytes: int64(len(pending))}
	}
	record := sdk.Record{Value: pending[keyBytes:]}
	if keyBytes > 0 {
		record.Key = pending[:keyBytes:keyBytes]
	}
	b.Records, b.kept = append(b.Records, record), len(b.Buf)
	return nil
}

// Full reports whether it is time to hand the batch over.
func (b *Batch) Full() bool { return b.kept >= b.limit }

// Filler is the part of a reader that talks to its database.
type Filler interface {
	// Fill adds records to a batch until it is worth handing over, or returns io.EOF.
	// Its context outlives the call, so a query can stay open for the next.
	Fill(ctx context.Context, batch *Batch) error
	// Position returns the place after the last record added, also when Fill has failed.
	Position() []byte
}

// Batcher gives a [Filler] the Read of an [sdk.Reader].
type Batcher struct {
	filler Filler
	// ctx ends with the reader, or with a Read that is cancelled.
	ctx    context.Context
	cancel context.CancelFunc

	limit, maxRecordBytes int
	last                  struct {
		bytes, records int
		position       []byte
	}
	// err follows the batch that was being filled when it came about.
	err error
}

// NewBatcher returns a batcher whose batches hold about limit bytes.
func NewBatcher(filler Filler, task sdk.SourceTask, limit int) *Batcher {
	b := &Batcher{filler: filler, limit: limit, maxRecordBytes: task.MaxRecordBytes}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	b.last.position = task.Position
	return b
}

// Read returns the next batch that has records, or at least a new position.
func (b *Batcher) Read(ctx context.Context) (sdk.SourceBatch, error) {
	defer context.AfterFunc(ctx, b.cancel)()
	for b.err == nil {
		batch := &Batch{limit: b.limit, maxRecordBytes: b.maxRecordBytes, Records: make([]sdk.Record, 0, b.last.records*9/8)}
		batch.Buf = make([]byte, 0, min(b.last.bytes, b.limit)*9/8)
		if b.err = b.filler.Fill(b.ctx, batch); ctx.Err() != nil {
			b.err = ctx.Err()
			break
		}
		b.last.bytes, b.last.records = batch.kept, len(batch.Records)
		if position := b.filler.Position(); len(batch.Records) > 0 || !bytes.Equal(position, b.last.position) {
			b.last.position = position
			if batch.kept < cap(batch.Buf)/2 {
				batch.shrink()
			}
			return sdk.SourceBatch{Records: batch.Records, Position: position}, nil
		}
	}
	return sdk.SourceBatch{}, b.err
}

// shrink lets go of a buffer that is mostly unused, since the runtime's memory
// budget counts only the records.
func (b *Batch) shrink() {
	records := make([]sdk.Record, len(b.Records))
	for i, record := range b.Records {
		records[i] = sdk.Record{Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value)}
	}
	b.Records = records
}

// Stop cancels any query that is still open.
func (b *Batcher) Stop() { b.cancel() }
