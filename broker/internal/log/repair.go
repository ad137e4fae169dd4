package log

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// repair makes the folder match what recovery found, durably. After a clean
// close, or a kill with nothing unsynced, it writes nothing.
func (r *recovery) repair() error {
	r.state.Start, r.compacted = r.meta.start, r.meta.compacted
	r.dropBelowStart()
	// After a kill, a name that is there may still not be durable.
	r.synced, r.dirDirty = r.meta.synced, r.created
	leftovers := r.leftovers()
	if r.torn == nil && len(r.swaps)+len(r.unsynced)+len(leftovers) == 0 {
		r.dirDirty = r.backlog.bytes > 0 || r.active() != nil && (r.active().Size == 0 || r.active().Cut)
		return nil
	}

	// What authorises a deletion has to be durable before the deletion is.
	if err := r.syncMeta(func(*meta) {}); err != nil {
		return err
	}
	if err := r.fs.SyncDir(r.dir); err != nil {
		return err
	}
	if r.torn != nil {
		r.logger.Warn("dropping a torn tail that was never synced",
			"file", r.torn.Path, "position", r.torn.Position, "offset", r.state.End, "cause", r.torn.Cause)
	}
	if err := r.removeAll(leftovers); err != nil {
		return err
	}
	for _, s := range r.swaps {
		if !slices.Contains(r.segments, s) {
			continue
		}
		if err := r.fs.Rename(s.cleanedPath(), s.path()); err != nil {
			return err
		}
	}
	for _, e := range r.unsynced {
		if err := r.rewrite(e); err != nil {
			return err
		}
	}
	if s := r.tornIn; s != nil && s == r.active() {
		if err := r.startWriting(s); err != nil {
			return err
		}
		if err := s.file.Truncate(s.Size); err != nil {
			return err
		}
	}
	return r.flush()
}

// leftovers returns the files that a crash kept from being removed.
func (r *recovery) leftovers() []string {
	bases := make(map[batch.Offset]bool, len(r.segments))
	for _, s := range r.segments {
		bases[s.Base] = true
	}
	return slices.DeleteFunc(unwanted(r.names, bases), func(name string) bool {
		return slices.ContainsFunc(r.swaps, func(s *segment) bool {
			return bases[s.Base] && name == filepath.Base(s.cleanedPath())
		})
	})
}

// unwanted returns the files that a log with segments at bases has no use for.
// Files that a log would never have made are left alone.
func unwanted(names []string, bases map[batch.Offset]bool) (files []string) {
	for _, name := range names {
		base, suffix, ok := parseName(name)
		segment := suffix == logSuffix || suffix == indexSuffix || suffix == timeIndexSuffix
		if ok && (segment && !bases[base] || strings.HasSuffix(suffix, cleanedSuffix)) ||
			name == checkpointName+vfs.TempSuffix || name == truncationName+vfs.TempSuffix {
			files = append(files, name)
		}
	}
	return files
}

func (l *Log) removeAll(names []string) error {
	for _, name := range names {
		if err := l.fs.Remove(filepath.Join(l.dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// rewrite writes unsynced bytes over themselves, for the next flush. If the
// last process died of a failed fsync, the kernel holds them as clean pages
// that are not on disk, and an fsync alone would succeed without writing them.
func (r *recovery) rewrite(e extent) error {
	if err := r.startWriting(e.segment); err != nil {
		return err
	}
	sc := e.scan(e.from, e.Size, scanWindow)
	defer sc.close()
	for sc.more() {
		data, err := sc.peek(int(min(scanWindow, sc.end-sc.pos)))
		if err != nil {
			return err
		}
		if _, err := e.file.WriteAt(data, sc.pos); err != nil {
			return err
		}
		sc.pos += int64(len(data))
	}
	return nil
}
