package log

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/logchute/logchute/broker/internal/batch"
)

// A swap replaces a run of sealed segments with one that covers the same offsets.
//
//  1. The new segment is written and synced under a .cleaned name that holds
//     its generation.
//  2. A checkpoint lists it in place of the old ones. That is the commit point.
//  3. It is renamed over the first of them, and the others are removed.
//
// Recovery finishes step 3 for a generation that the checkpoint lists, and
// removes any other .cleaned file.
type swap struct {
	old     []*segment
	cleaned *segment
	markers []batch.Offset // of those that it removes
}

// applyTo returns segments as they are after the swap, which may be nil.
func (w *swap) applyTo(segments []*segment) []*segment {
	if w == nil {
		return segments
	}
	i := slices.Index(segments, w.old[0])
	return slices.Concat(segments[:i], []*segment{w.cleaned}, segments[i+len(w.old):])
}

// rewrite compacts a run of segments into one.
func (c *compaction) rewrite(ctx context.Context, old []*segment) error {
	l := c.log
	w := &swap{old: old, cleaned: l.newSegment(old[0].Base)}
	w.cleaned.Generation = old[0].Generation + 1
	w.cleaned.index.markStale()
	if err := w.cleaned.create(w.cleaned.cleanedPath()); err != nil {
		return classify(err)
	}
	defer w.cleaned.release()
	changed, err := c.copySurvivors(ctx, w)
	if err == nil && changed {
		err = l.syncFiles([]*segment{w.cleaned}, true)
	}
	if err != nil || !changed {
		return errors.Join(l.report(err), l.fs.Remove(w.cleaned.cleanedPath()))
	}
	return l.commit(w)
}

// copySurvivors writes the cleaned segment, and reports whether it differs.
func (c *compaction) copySurvivors(ctx context.Context, w *swap) (changed bool, _ error) {
	out := bufio.NewWriterSize(io.NewOffsetWriter(w.cleaned.file, 0), int(min(scanWindow, totalSize(w.old))))
	changed = len(w.old) > 1 || w.old[0].Cut
	write := func(b batch.Batch) {
		if b != nil {
			w.cleaned.extend(b, c.config.IndexIntervalBytes, c.now)
			_, _ = out.Write(b) // Flush returns the error.
		}
	}
	var scar batch.Batch // held back, since one that follows directly replaces it
	for _, s := range w.old {
		err := c.each(ctx, s, func(b batch.Batch) (more bool, _ error) {
			kept, err := c.survivor(b)
			changed = changed || kept == nil || kept.Count() < b.Count()
			switch {
			case kept == nil:
			case isScar(kept):
				changed = changed || scar != nil
				scar, w.markers = slices.Clone(kept), append(w.markers, kept.BaseOffset())
			default:
				write(scar)
				write(kept)
				scar = nil
			}
			return err == nil, err
		})
		if err != nil {
			return false, err
		}
	}
	write(scar)
	first, last := w.old[0], w.old[len(w.old)-1]
	w.cleaned.End, w.cleaned.FirstAppend, w.cleaned.LastAppend = last.End, first.FirstAppend, last.LastAppend
	return changed, out.Flush()
}

// commit takes steps 2 and 3.
func (l *Log) commit(w *swap) error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.checkpoint(w); errors.Is(err, ErrDiskFull) {
		return errors.Join(err, l.fs.Remove(w.cleaned.cleanedPath()))
	} else if err != nil {
		return l.fail(err) // The new checkpoint may be in place; only recovery can tell.
	}

	// Readers open files by name under l.mu, so name and list change together.
	// Holding the old file open keeps the freeing of its blocks out of the lock.
	if err := w.old[0].acquire(); err == nil {
		defer w.old[0].release()
	}
	l.mu.Lock()
	if err := l.fs.Rename(w.cleaned.cleanedPath(), w.cleaned.path()); err != nil {
		defer l.mu.Unlock()
		return l.failLocked(err)
	}
	l.segments = w.applyTo(l.segments)
	// A reader that is told of an abort skips the producer's records until the marker.
	l.state.Transactions.Aborted = l.state.Transactions.Aborted.without(w.markers)
	l.mu.Unlock()
	// The next checkpoint may list a later generation, so this name must be settled.
	if err := l.fs.SyncDir(l.dir); err != nil {
		return l.fail(err)
	}
	l.logger.Debug("compacted segments", "base", w.cleaned.Base, "before", totalSize(w.old), "after", w.cleaned.Size)
	return classify(errors.Join(l.removeFiles(w.old[1:]), w.cleaned.storeIndex()))
}
