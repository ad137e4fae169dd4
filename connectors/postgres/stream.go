package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/logchute/logchute/connectors/internal/database"
)

const (
	// statusEvery is how often the server is told what is durable, and asked how far it has got.
	statusEvery = time.Second
	// window is how long changes are gathered into one batch.
	window = 50 * time.Millisecond
	// maxSilence is twice the session's wal_sender_timeout, within half of which even a busy server answers.
	maxSilence = 2 * time.Minute
	// closeTimeout is how long the server has to take the last status and let go of the slot.
	closeTimeout = 5 * time.Second
)

// stream is a replication connection. Once it has started, its two directions
// are independent: statuses go out even while nobody receives, so the server
// waits out backpressure instead of hanging up.
type stream struct {
	conn    *database.Postgres
	durable atomic.Uint64
	silence time.Duration

	// stop is nil until keepAlive.
	stop    chan struct{}
	sending sync.WaitGroup
}

// progress says that every transaction that committed before an LSN has been sent.
type progress pglogrepl.LSN

func connectStream(ctx context.Context, u *url.URL) (*stream, error) {
	conn, err := database.ConnectPostgres(ctx, u, map[string]string{"replication": "database"})
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == "42501" {
		return nil, fmt.Errorf("%w; run ALTER ROLE with REPLICATION for the user in url", err)
	}
	if err != nil {
		return nil, err
	}
	return &stream{conn: conn}, nil
}

// start asks for the transactions that commit at or after an LSN.
func (s *stream) start(ctx context.Context, slot, publication string, from pglogrepl.LSN) error {
	err := pglogrepl.StartReplication(ctx, s.conn.PgConn, database.QuotePostgres(slot), from, pglogrepl.StartReplicationOptions{
		Mode:       pglogrepl.LogicalReplication,
		PluginArgs: []string{"proto_version '1'", "publication_names " + quoteLiteral(database.QuotePostgres(publication))},
	})
	if err != nil {
		return fmt.Errorf("read slot %s: %w", slot, database.ExplainPostgres(err))
	}
	return nil
}

// keepAlive sends statuses until close.
func (s *stream) keepAlive(durable pglogrepl.LSN) {
	s.confirm(durable)
	s.stop = make(chan struct{})
	s.sending.Go(func() {
		// A connection that cannot be written to fails to be read as well, which is where that is reported.
		for tick := time.Tick(statusEvery); s.sendStatus() == nil; {
			select {
			case <-tick:
			case <-s.stop:
				return
			}
		}
	})
}

// confirm lets the server forget the transactions that committed before an LSN.
func (s *stream) confirm(lsn pglogrepl.LSN) { s.durable.Store(uint64(lsn)) }

func (s *stream) sendStatus() error {
	return pglogrepl.SendStandbyStatusUpdate(context.Background(), s.conn.PgConn, pglogrepl.StandbyStatusUpdate{
		WALWritePosition: pglogrepl.LSN(s.durable.Load()), ReplyRequested: true,
	})
}

// openWindow has receive give up after a short while.
func (s *stream) openWindow() error { return s.conn.Conn().SetReadDeadline(time.Now().Add(window)) }

// receive returns a [progress] or a [pglogrepl.Message], or nil at the window's end.
func (s *stream) receive() (any, error) {
	for {
		message, err := s.conn.Frontend().Receive()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if s.silence += window; s.silence < maxSilence {
				return nil, nil
			}
			err = fmt.Errorf("the server has been silent for %s", maxSilence)
		}
		if err != nil {
			return nil, fmt.Errorf("receive changes: %w", err)
		}
		s.silence = 0
		switch message := message.(type) {
		case *pgproto3.CopyData:
			return parse(message.Data)
		case *pgproto3.ErrorResponse:
			return nil, fmt.Errorf("receive changes: %w", database.ExplainPostgres(pgconn.ErrorResponseToPgError(message)))
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			return nil, errors.New("the server ended the stream of changes, as it does when it shuts down")
		}
	}
}

func parse(data []byte) (any, error) {
	switch {
	case len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		return progress(keepalive.ServerWALEnd), err
	case len(data) > 0 && data[0] == pglogrepl.XLogDataByteID:
		wal, err := pglogrepl.ParseXLogData(data[1:])
		if err != nil {
			return nil, err
		}
		return pglogrepl.Parse(wal.WALData)
	}
	return nil, errors.New("the server sent a message that is not part of logical replication")
}

// close sends a last status, and waits for the server to hang up, by when the
// slot is free for the next reader.
func (s *stream) close() {
	defer s.conn.Close()
	if s.stop == nil {
		return
	}
	socket := s.conn.Conn()
	_ = socket.SetDeadline(time.Now().Add(closeTimeout)) // If that fails, so does all else.
	close(s.stop)
	s.sending.Wait()
	if s.sendStatus() != nil {
		return
	}
	if s.conn.Frontend().Send(&pgproto3.Terminate{}); s.conn.Frontend().Flush() == nil {
		_, _ = io.Copy(io.Discard, socket) // The next reader repeats a status that was lost.
	}
}
