package file

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// entry is a file as one survey saw it.
type entry struct {
	name string
	// status is zero for what cannot be looked into.
	status
	// listed is set if paths match it. Family is the name that it was rotated
	// from, or else its own without any extension for compression.
	listed bool
	family string

	// taken is set once the survey has dealt with it, and ignored if the verdict
	// stands for as long as it does not change: it is a copy, or from long ago.
	taken, ignored bool
	// heldBack is when it first looked like a copy still to be rotated.
	heldBack time.Time

	// The rest is filled in by probe.
	probed  bool
	head    []byte
	digests map[int]string
	stamp   string
	err     error
}

func (e *entry) forget() { e.probed, e.head, e.digests = false, nil, nil }

func (e *entry) isRotated() bool { return e.family != unzipped(e.name) }

// compare orders files by name, but the rotations of one name before it and by age.
func (e *entry) compare(other *entry) int {
	switch {
	case e.family != other.family:
		return cmp.Compare(e.family, other.family)
	case e.isRotated() && other.isRotated():
		return cmp.Or(cmp.Compare(e.modified, other.modified), cmp.Compare(other.name, e.name))
	case e.isRotated():
		return -1
	case other.isRotated():
		return 1
	}
	return cmp.Compare(e.name, other.name)
}

// open fails with errChanged if the name no longer leads to the same file.
func (e *entry) open(config sdk.Config) (*content, error) {
	c, err := openContent(config.Path(e.name))
	switch {
	case err == nil && c.identity == e.identity:
		return c, nil
	case err == nil:
		c.close()
		fallthrough
	case isAbsent(err), errors.Is(err, errChanged):
		return nil, fmt.Errorf("%s: %w", e.name, errChanged)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return nil, err
	}
	return nil, sdk.Permanent(fmt.Errorf("%w; make it readable, or leave it out of paths", err))
}

// inspect runs look on a file's content. An error sticks to the entry.
func (v *survey) inspect(e *entry, look func(*content) error) bool {
	if e.err != nil {
		return false
	}
	c, err := e.open(v.config)
	if err != nil {
		e.err = err
		return false
	}
	defer c.close()
	if err = look(c); !errors.Is(err, errChanged) {
		e.err = err
	}
	return err == nil
}

// probe reads the start of a file, once, and reports whether it could.
func (v *survey) probe(e *entry) bool {
	if !e.probed {
		e.probed, e.digests = true, map[int]string{}
		ok := v.inspect(e, func(c *content) (err error) {
			head := make([]byte, fingerprintBytes)
			n, _, err := c.read(v.ctx, head, 0)
			if e.head = head[:n]; err == nil {
				e.stamp, err = c.stamp()
			}
			return err
		})
		if !ok {
			e.err = cmp.Or(e.err, errChanged)
		}
	}
	return e.err == nil
}

// startsLike reports whether a file starts with what a stream's first bytes were.
func (v *survey) startsLike(e *entry, s *stream) bool {
	n := int(min(s.Offset, fingerprintBytes))
	if n == 0 || !v.probe(e) || len(e.head) < n {
		return false
	}
	if e.digests[n] == "" {
		e.digests[n] = digest(e.head[:n])
	}
	return e.digests[n] == s.Head
}

// holds reports whether a file has all that was read of a stream.
func (v *survey) holds(e *entry, s *stream) bool {
	return v.startsLike(e, s) && (s.Stamp != "" && s.Stamp == e.stamp || v.has(e, s.mark))
}

func (v *survey) has(e *entry, m mark) bool {
	return v.inspect(e, func(c *content) error {
		_, err := m.restore(v.ctx, c)
		return err
	})
}

// isCopyOf reports whether all that a file has is also at the start of another.
func (v *survey) isCopyOf(e, original *entry) bool {
	var whole cursor
	return v.probe(e) && v.probe(original) && bytes.HasPrefix(original.head, e.head) &&
		v.inspect(e, func(c *content) error {
			length, err := c.length(v.ctx)
			if err == nil {
				whole, err = cursorAt(v.ctx, c, length)
			}
			return err
		}) && v.has(original, whole.mark())
}

// restore puts a lease's cursor where its position says.
func (l *lease) restore(ctx context.Context) error {
	stamp, err := l.content.stamp()
	switch {
	case err != nil:
		return err
	case l.Stamp != "" && l.Stamp == stamp:
		return nil // There is nothing more to read.
	case l.Offset > 0:
		l.Stamp = ""
		l.at, err = l.mark.restore(ctx, l.content)
		return err
	}
	// No mark vouches for a stream of which nothing is read. The file must still be
	// what the survey took for new.
	l.Stamp = ""
	start := make([]byte, len(l.stream.start))
	if err := l.content.readFull(ctx, start, 0); err != nil {
		return err
	}
	if l.stream.holder.err != nil || !bytes.Equal(start, l.stream.start) {
		return errChanged
	}
	return nil
}
