package sql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/logchute/logchute/connectors/internal/database"
	"github.com/logchute/logchute/plugins/sdk"
)

// reader makes one poll after another.
type reader struct {
	*source
	*database.Batcher
	log   *slog.Logger
	conn  conn
	query *query

	// at moves with each record, so it is right for a batch that ends anywhere.
	at position
	// poll is nil between polls, and pause is how long to wait for the next.
	poll  *poll
	pause time.Duration

	// Under once, end is how far the rows went at the first poll.
	once, ended bool
	end         *cursor
	said        map[string]bool
}

func (s *source) Open(ctx context.Context, task sdk.SourceTask) (_ sdk.Reader, err error) {
	r := &reader{source: s, log: task.Log, at: newPosition(), once: task.Once, said: map[string]bool{}}
	if task.Position != nil {
		if r.at, err = decodePosition(task.Position); err != nil {
			return nil, sdk.Permanent(fmt.Errorf("%s: %w", task.Split.ID, err))
		}
	}
	if r.conn, err = connect(ctx, s.url); err != nil {
		return nil, err
	}
	if err := r.inspect(ctx); err != nil {
		r.conn.close()
		if task.Position != nil {
			err = passing(err)
		}
		return nil, fmt.Errorf("%s: %w", s.subject(), err)
	}
	r.Batcher = database.NewBatcher(r, task, s.batchBytes)
	return r, nil
}

// passing makes an error one to try again after. SQL that has worked before fails
// while its table is being rebuilt, and then works again.
func passing(err error) error {
	if sdk.IsPermanent(err) {
		return errors.New(err.Error())
	}
	return err
}

func (r *reader) inspect(ctx context.Context) (err error) {
	if r.query, err = r.describe(ctx, r.conn); err != nil {
		return err
	}
	stray, err := r.queryRow(ctx, r.query.straySQL())
	if stray != nil {
		r.sayOnce(slog.LevelWarn, "some rows are not read, since the column that they are polled by is null, no date, or in the future")
	}
	return err
}

// queryRow returns a query's first row, or nil.
func (r *reader) queryRow(ctx context.Context, sql string) (row [][]byte, err error) {
	result, err := r.conn.query(ctx, sql)
	if err != nil {
		return nil, err
	}
	for _, cell := range result.next() {
		row = append(row, bytes.Clone(cell))
	}
	return row, result.close()
}

func (r *reader) sayOnce(level slog.Level, message string) {
	if !r.said[message] {
		r.said[message] = true
		r.log.Log(context.Background(), level, message, "polling", r.subject())
	}
}

func (r *reader) Position() []byte { return r.at.encode() }

// Ack has nothing to release: the rows stay where they are.
func (r *reader) Ack(context.Context, []byte) error { return nil }

func (r *reader) Close() error {
	r.Stop()
	if r.poll != nil && r.poll.page != nil {
		_ = r.poll.page.close() // It says only that it was cancelled.
	}
	r.conn.close()
	return nil
}

func (r *reader) Fill(ctx context.Context, batch *database.Batch) (err error) {
	if r.ended {
		return io.EOF
	}
	if r.poll == nil {
		select {
		case <-time.After(r.pause):
			err = r.beginPoll(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for err == nil && r.poll != nil && !batch.Full() {
		err = r.step(ctx, batch)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.subject(), err)
	}
	return nil
}
