package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/logchute/logchute/connectors/internal/database"
	"github.com/logchute/logchute/plugins/sdk"
)

// Open connects twice: once for the stream of changes, and once for the catalog and the copy.
func (s *source) Open(ctx context.Context, task sdk.SourceTask) (_ sdk.Reader, err error) {
	r := &reader{source: s, log: task.Log, at: position{Version: positionVersion}, relations: map[uint32]*relation{}, checked: time.Now()}
	if task.Position != nil {
		if r.at, err = decodePosition(task.Position); err != nil {
			return nil, sdk.Permanent(fmt.Errorf("%s: %w", task.Split.ID, err))
		}
	}
	if r.conn, err = database.ConnectPostgres(ctx, s.url, nil); err != nil {
		return nil, err
	}
	if r.stream, err = connectStream(ctx, s.url); err != nil {
		r.conn.Close()
		return nil, err
	}
	r.Batcher = database.NewBatcher(r, task, s.batchBytes)
	if err := r.open(ctx, task.Once); err != nil {
		_ = r.Close() // It never fails.
		return nil, err
	}
	return r, nil
}

func (r *reader) open(ctx context.Context, once bool) error {
	durable := r.at.LSN
	if err := r.checkServer(ctx); err != nil {
		return err
	}
	if err := r.identify(ctx); err != nil {
		return err
	}
	slot, err := r.findSlot(ctx)
	if err != nil {
		return err
	}
	if slot != nil && slot.user != "" {
		return fmt.Errorf("slot %s is in use by the server's process %s; if that lasts, another source or subscriber has it, and this one needs its own", r.Slot, slot.user)
	}
	// The publication comes first, since the stream reads it as it was at each change.
	if err := r.publish(ctx); err != nil {
		return err
	}
	if err := r.takePlace(ctx, slot); err != nil {
		return err
	}
	if once && r.snapshot != nil {
		r.end = r.snapshot.lsn
	} else if once {
		if r.end, err = r.endOfWAL(ctx); err != nil {
			return err
		}
	}
	if err := r.stream.start(ctx, r.Slot, r.Publication, r.at.LSN); err != nil {
		return err
	}
	// Only now can nobody else move the slot.
	if _, err := r.findSlot(ctx); err != nil {
		return err
	}
	r.stream.keepAlive(durable)
	return nil
}

// takePlace gives the position an LSN if it has none, and takes a snapshot if
// there is anything to copy.
func (r *reader) takePlace(ctx context.Context, slot *slot) (err error) {
	uncopied := r.at.reconcile(r.Tables, r.tables)
	if !r.Snapshot {
		r.at.Partial = nil
		for _, t := range uncopied {
			r.at.forget(t)
			r.at.Tables = append(r.at.Tables, t.tableID)
		}
	}
	copying := r.Snapshot && len(uncopied) > 0
	s := &snapshot{resumed: slot != nil}
	if slot == nil {
		s.lsn, err = r.createSlot(ctx, r.Slot, false, copying)
		r.at.LSN = s.lsn
	} else {
		if r.at.LSN == 0 {
			r.at.LSN = slot.confirmed
		}
		if copying {
			s.lsn, err = r.borrowSnapshot(ctx)
		}
	}
	if err != nil || !copying {
		return err
	}
	// The tables may have changed while the slot waited.
	if r.tables, err = r.describe(ctx, r.conn); err != nil {
		return err
	}
	s.uncopied = r.at.reconcile(r.Tables, r.tables)
	now, err := r.conn.Value(ctx, "SELECT now()")
	if err != nil {
		return err
	}
	s.time, err = time.Parse("2006-01-02 15:04:05Z07", now)
	r.snapshot = s
	return err
}
