package postgres

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/logchute/logchute/connectors/internal/database"
)

// reader follows a slot, and stops to copy when it reaches its snapshot.
type reader struct {
	*source
	*database.Batcher
	log    *slog.Logger
	conn   *database.Postgres
	stream *stream

	// at moves with each record, so it is right for a batch that ends anywhere.
	at position
	// end is where to stop, or zero to go on for ever.
	end pglogrepl.LSN
	// snapshot is nil when there is nothing to copy.
	snapshot *snapshot

	tables    []*table
	checked   time.Time
	relations map[uint32]*relation
	// current is the place of the last change received. Its LSN is zero between transactions.
	current place
}

func (r *reader) Position() []byte { return r.at.encode() }

func (r *reader) Ack(_ context.Context, stored []byte) error {
	durable, err := decodePosition(stored)
	if err == nil {
		r.stream.confirm(durable.LSN)
	}
	return err
}

func (r *reader) Close() error {
	r.Stop()
	r.conn.Close()
	r.stream.close()
	return nil
}

func (r *reader) Fill(ctx context.Context, batch *database.Batch) error {
	switch {
	case r.atSnapshot():
		return r.copyRows(ctx, batch)
	case r.atEnd():
		return io.EOF
	case r.snapshot == nil && time.Since(r.checked) >= r.checkEvery:
		if err := r.checkTables(ctx); err != nil {
			return err
		}
		r.checked = time.Now()
	}
	// With no records the position still moves, past the writes to other tables, or
	// the slot would keep their WAL. That is worth storing only now and then.
	for began := time.Now(); len(batch.Records) == 0 && time.Since(began) < statusEvery && !r.atSnapshot() && !r.atEnd(); {
		if err := r.follow(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) atSnapshot() bool { return r.snapshot != nil && r.at.LSN >= r.snapshot.lsn }

func (r *reader) atEnd() bool { return r.end != 0 && r.at.LSN >= r.end }

// follow reads the stream for one window.
func (r *reader) follow(ctx context.Context, batch *database.Batch) error {
	if err := r.stream.openWindow(); err != nil {
		return err
	}
	for !batch.Full() && !r.atSnapshot() && !r.atEnd() {
		message, err := r.stream.receive()
		if err != nil {
			return err
		}
		if message == nil {
			break
		}
		if err := r.handle(ctx, batch, message); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *reader) handle(ctx context.Context, batch *database.Batch, message any) (err error) {
	switch m := message.(type) {
	case progress:
		if r.current.lsn == 0 {
			r.advance(pglogrepl.LSN(m))
		}
	case *pglogrepl.BeginMessage:
		r.current = newPlace(m.FinalLSN, m.Xid, m.CommitTime)
		r.advance(m.FinalLSN)
	case *pglogrepl.CommitMessage:
		r.current = place{}
		r.advance(m.TransactionEndLSN)
	case *pglogrepl.RelationMessage:
		r.relations[m.RelationID], err = r.streamedRelation(ctx, m)
	case *pglogrepl.InsertMessage:
		return r.count(func() error { return r.changeRow(ctx, batch, opInsert, m.RelationID, nil, m.Tuple) })
	case *pglogrepl.UpdateMessage:
		return r.count(func() error { return r.changeRow(ctx, batch, opUpdate, m.RelationID, m.OldTuple, m.NewTuple) })
	case *pglogrepl.DeleteMessage:
		return r.count(func() error { return r.changeRow(ctx, batch, opDelete, m.RelationID, m.OldTuple, nil) })
	case *pglogrepl.TruncateMessage:
		return r.count(func() error { return r.truncate(batch, m.RelationIDs) })
	}
	return err
}

// advance moves the position up to an LSN, but not past a snapshot that is yet to be copied.
func (r *reader) advance(lsn pglogrepl.LSN) {
	if r.snapshot != nil {
		lsn = min(lsn, r.snapshot.lsn)
	}
	if lsn > r.at.LSN {
		r.at.LSN, r.at.Changes = lsn, 0
	}
}

// count takes a change unless the position is already past it.
func (r *reader) count(take func() error) error {
	r.current.seq++
	if r.current.lsn == r.at.LSN && r.current.seq <= r.at.Changes {
		return nil
	}
	if err := take(); err != nil {
		return err
	}
	r.at.LSN, r.at.Changes = r.current.lsn, r.current.seq
	return nil
}

func (r *reader) changeRow(ctx context.Context, batch *database.Batch, op operation, oid uint32, before, after *pglogrepl.TupleData) error {
	followed, uncopied := r.at.follows(oid), r.snapshot.awaits(oid)
	if !followed && uncopied == nil {
		return nil
	}
	c, err := r.relations[oid].change(op, before, after)
	if err != nil {
		return fmt.Errorf("change %d of the transaction at %s: %w", r.current.seq, r.current.lsn, err)
	}
	if !followed {
		if wanted, err := r.narrow(ctx, uncopied, &c); !wanted {
			return err
		}
	}
	return c.write(batch, r.current)
}

func (r *reader) truncate(batch *database.Batch, oids []uint32) error {
	for _, oid := range oids {
		if !r.at.follows(oid) && r.snapshot.awaits(oid) == nil {
			continue
		}
		c, err := r.relations[oid].change(opTruncate, nil, nil)
		if err == nil {
			err = c.write(batch, r.current)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
