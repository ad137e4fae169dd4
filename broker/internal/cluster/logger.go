package cluster

import (
	"context"
	"io"
	"log/slog"
	"slices"

	"github.com/hashicorp/go-hclog"
)

// newRaftLogger sends raft's log to logger. Only errors of this node's own keep
// their level: raft warns of every election, and of a node that is down many
// times a second.
func newRaftLogger(logger *slog.Logger) hclog.Logger {
	l := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	l.RegisterSink(&slogSink{logger.With("component", "raft")})
	return l
}

type slogSink struct{ logger *slog.Logger }

func (s *slogSink) Accept(_ string, level hclog.Level, msg string, args ...any) {
	to := slog.LevelDebug
	if level >= hclog.Error && !slices.Contains(args, "peer") && !slices.Contains(args, "target") {
		to = slog.LevelError
	}
	s.logger.Log(context.Background(), to, msg, args...)
}
