package log

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/logchute/logchute/broker/internal/vfs"
)

// repair makes the folder match what recovery found, durably. After a clean
// close, or a kill with nothing unsynced, it writes nothing.
func (r *recovery) repair() error {
	r.state.Start = r.meta.start
	r.dropBelowStart()
	// After a kill, a name that is there may still not be durable.
	r.synced, r.dirDirty = r.meta.synced, r.created
	leftovers := r.leftovers()
	if r.torn == nil && len(r.swaps)+len(r.unsynced)+len(leftovers) == 0 {
		r.dirDirty = r.backlog.bytes > 0 || r.active() != nil && r.active().Size == 0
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
	for _, name := range leftovers {
		if err := r.fs.Remove(filepath.Join(r.dir, name)); err != nil {
			return err
		}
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

// leftovers returns the files that a crash kept from being removed. Files that
// a log would never have made are left alone.
func (r *recovery) leftovers() []string {
	wanted := make(map[string]bool, 3*len(r.segments))
	for _, s := range r.segments {
		stem := filepath.Base(s.stem)
		wanted[stem+logSuffix], wanted[stem+indexSuffix], wanted[stem+timeIndexSuffix] = true, true, true
		if slices.Contains(r.swaps, s) {
			wanted[filepath.Base(s.cleanedPath())] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(r.names), func(name string) bool {
		_, suffix, ok := parseName(name)
		ours := ok && (suffix == logSuffix || suffix == indexSuffix || suffix == timeIndexSuffix ||
			strings.HasSuffix(suffix, cleanedSuffix))
		return wanted[name] || !ours && name != checkpointName+vfs.TempSuffix
	})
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
