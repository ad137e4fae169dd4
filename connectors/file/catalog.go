package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/logchute/logchute/connectors/file/internal/format"
	"github.com/logchute/logchute/plugins/sdk"
)

// quietTime is how long a file must go unwritten before its writer is taken to
// have nothing more to say for now.
const quietTime = 5 * time.Second

// stream is what was written to a file from its start. It keeps its id, and so its
// position, when the file is renamed, copied away or compressed.
type stream struct {
	id string
	// position is that of the last batch read, durable or not.
	position
	// followed is set if paths match its origin. Only then is it read from files
	// that they do not match.
	followed bool
	// holder is the file that holds it, if any does.
	holder *entry
	// soughtUntil is when to stop looking hard for a stream that has no holder.
	soughtUntil time.Time
	// start is the first bytes of the last holder.
	start []byte
	// notices wait for a reader, which has a log. They are counted by noticed.
	notices []notice
	noticed int
	warned  map[string]bool
}

type notice struct {
	level      slog.Level
	message    string
	attributes []any
}

func (s *stream) notify(level slog.Level, message string, attributes ...any) {
	s.notices, s.noticed = append(s.notices, notice{level, message, attributes}), s.noticed+1
}

// catalog knows every stream, and what the last survey made of each file.
type catalog struct {
	config   sdk.Config
	patterns []string
	now      func() time.Time

	mu      sync.Mutex
	streams map[string]*stream
	// entries is nil before the first survey.
	entries map[string]*entry
	// err is about a position that was recalled and cannot be read.
	err error
}

func newCatalog(config sdk.Config, patterns []string) *catalog {
	return &catalog{config: config, patterns: patterns, now: time.Now, streams: map[string]*stream{}}
}

// Recall starts the catalog over from what is durable.
func (c *catalog) Recall(positions map[string][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams, c.entries, c.err = map[string]*stream{}, nil, nil
	for id, stored := range positions {
		if len(stored) == 0 {
			continue
		}
		p, err := decodePosition(id, stored)
		c.err = cmp.Or(c.err, sdk.Permanent(err))
		c.streams[id] = &stream{id: id, position: p, followed: c.matches(p.Origin)}
	}
}

// Splits lists the streams that a file holds. Those of one name are oldest first.
func (c *catalog) Splits(ctx context.Context) ([]sdk.Split, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.survey(ctx); err != nil {
		return nil, err
	}
	var held []*stream
	for _, s := range c.streams {
		if s.holder != nil {
			held = append(held, s)
		}
	}
	slices.SortFunc(held, func(a, b *stream) int { return a.holder.compare(b.holder) })
	splits := make([]sdk.Split, len(held))
	for i, s := range held {
		e := s.holder
		splits[i] = sdk.Split{ID: s.id, Size: e.size, Version: fmt.Sprint(e.name, e.status, c.endOf(s, e.modified), s.noticed)}
	}
	return splits, nil
}

// endOf says how final the end of a stream's file is.
func (c *catalog) endOf(s *stream, modified int64) format.End {
	switch {
	case c.now().Sub(time.Unix(0, modified)).Abs() < quietTime:
		return format.Growing
	case s.File != s.Origin && c.entries[s.Origin] != nil:
		return format.Sealed // Its writer has moved on.
	}
	return format.Quiet
}

func (c *catalog) matches(name string) bool {
	return slices.ContainsFunc(c.patterns, func(pattern string) bool {
		return pattern == name || doublestar.MatchUnvalidated(pattern, name)
	})
}

// add makes a stream, whose id is its file's name unless that is taken.
func (c *catalog) add(p position) *stream {
	id := p.File
	for n := max(p.Generation, 2); c.streams[id] != nil; n++ {
		id = p.File + "#" + strconv.Itoa(n)
	}
	c.streams[id] = &stream{id: id, position: p, followed: true}
	return c.streams[id]
}

// lease is a stream lent to a reader.
type lease struct {
	stream  *stream
	content *content
	position
	at  cursor
	end format.End
}

// lend opens the file that holds a stream, at its durable position. It returns
// nil if no file does.
func (c *catalog) lend(ctx context.Context, task sdk.SourceTask) (*lease, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.streams[task.Split.ID]
	if s == nil {
		return nil, nil
	}
	var durable position
	if task.Position != nil {
		var err error
		if durable, err = decodePosition(s.id, task.Position); err != nil {
			return nil, sdk.Permanent(err)
		}
	}
	s.moveTo(durable)
	l, err := c.open(ctx, s)
	if errors.Is(err, errChanged) {
		// A run with --once lists only once, so the stream is looked for here.
		s.holder.status = status{}
		if err = c.survey(ctx); err == nil {
			l, err = c.open(ctx, s)
		}
	}
	for _, n := range s.notices {
		task.Log.Log(ctx, n.level, n.message, n.attributes...)
	}
	s.notices = nil
	return l, err
}

func (c *catalog) open(ctx context.Context, s *stream) (*lease, error) {
	if s.holder == nil {
		return nil, nil
	}
	content, err := s.holder.open(c.config)
	if err != nil {
		return nil, err
	}
	s.Modified = content.modified
	l := &lease{stream: s, content: content, position: s.position, end: c.endOf(s, content.modified)}
	if err := l.restore(ctx); err != nil {
		content.close()
		return nil, fmt.Errorf("%s: %w", s.File, err)
	}
	return l, nil
}

// moveTo takes from p how far the stream has been read, and not where it is.
func (s *stream) moveTo(p position) {
	s.mark, s.Lines, s.Rows, s.State, s.Stamp = p.mark, p.Lines, p.Rows, p.State, p.Stamp
}

// advance notes that a stream has been read up to p.
func (c *catalog) advance(s *stream, p position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.moveTo(p)
}

// firstWarning reports whether a stream has not yet been warned of a topic.
func (c *catalog) firstWarning(s *stream, topic string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.warned[topic] {
		return false
	}
	if s.warned == nil {
		s.warned = map[string]bool{}
	}
	s.warned[topic] = true
	return true
}
