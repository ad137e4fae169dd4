package file

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"time"
)

const (
	// searchTime is how long a stream is looked for among all the files of its
	// folder. One survey can miss a file that is being renamed.
	searchTime = 5 * time.Second
	// With more than maxRewritten files replaced at once, a folder was written anew,
	// not rotated, and comparing each with all the others would take minutes.
	maxRewritten = 100
)

// mayHold keeps an old stream from claiming a new file that starts as it did.
func (v *survey) mayHold(e *entry, s *stream) bool {
	return e != nil && !e.taken && (e.name != s.Origin || v.newest[s.Origin] == s)
}

// keep leaves each stream with the file of the name that it had, if that holds it.
func (v *survey) keep() {
	// A stream whose file is unchanged goes before any that might also fit it.
	before := map[*stream]*entry{}
	for _, s := range v.all {
		before[s], s.holder = s.holder, nil
		if old, e := before[s], v.files[s.File]; old != nil && e != nil && old.err == nil && old.status == e.status && !e.taken {
			v.assign(s, e)
		}
	}
	for _, s := range v.all {
		if s.holder != nil {
			continue
		}
		if before[s] != nil {
			s.soughtUntil = v.began.Add(searchTime)
		}
		e := v.files[s.File]
		if s.Offset == 0 || !v.mayHold(e, s) {
			continue
		}
		// The inode settles it if a rotated file's successor starts just as it did.
		for _, moved := range v.byInode[s.Inode] {
			if moved != e && moved.isRotated() && moved.family == e.family && !moved.taken && v.holds(moved, s) {
				e = moved
			}
		}
		// The reader of a file that cannot be read reports why.
		if v.holds(e, s) || e.err != nil && !errors.Is(e.err, errChanged) && e.inode == cmp.Or(s.Inode, e.inode) {
			v.assign(s, e)
		}
	}
}

// seek finds the files that streams have moved to.
func (v *survey) seek() {
	for _, s := range v.all {
		if s.holder != nil || s.Offset == 0 {
			continue
		}
		hard := v.first || v.began.Before(s.soughtUntil)
		var best *entry
		for _, e := range v.candidates(s, hard) {
			// A file that is being compressed has more than its compressed copy.
			better := best == nil || best.stamp != "" && unzipped(e.name) == e.name
			if better && v.mayHold(e, s) && (hard || !e.ignored) && v.holds(e, s) {
				best = e
			}
		}
		if best != nil {
			v.assign(s, best)
		}
	}
}

// candidates returns the files that there is reason to take for a stream's, if
// they hold it. Any other that does is a file of its own, with the same records.
func (v *survey) candidates(s *stream, hard bool) (found []*entry) {
	// Inodes are soon reused, but a renamed file also keeps its time, or has grown.
	for _, e := range v.byInode[s.Inode] {
		if e.modified == s.Modified || e.size > s.Offset {
			found = append(found, e)
		}
	}
	for _, e := range slices.Concat(v.byFamily[v.familyOf(s.Origin)], v.byFamily[v.familyOf(s.File)]) {
		if (e.listed || s.followed) && (e.name != e.family || e.name == s.Origin || e.name == unzipped(s.File)) {
			found = append(found, e)
		}
	}
	// With something else under its name it was rotated, to any name at all.
	superseded := s.File == s.Origin && v.newest[s.Origin] != s && s.soughtUntil.IsZero()
	if !hard || !s.followed || superseded || v.files[s.File] == nil && v.files[s.Origin] == nil {
		return found
	}
	for _, e := range v.straysIn(path.Dir(s.File)) {
		// Some compressors keep a file's time only to the second.
		if e.modified >= s.Modified-int64(time.Second) {
			found = append(found, e)
		}
	}
	return found
}

// straysIn returns the files of a folder that no stream has kept, listed or not.
func (v *survey) straysIn(folder string) []*entry {
	if _, known := v.strays[folder]; !known {
		var strays, rewritten []*entry
		for _, name := range v.folder(folder) {
			switch e := v.include(name); {
			case e == nil, e.taken:
			case v.newest[name] != nil:
				rewritten = append(rewritten, e)
			default:
				strays = append(strays, e)
			}
		}
		if v.strays[folder] = strays; len(rewritten) <= maxRewritten {
			v.strays[folder] = append(strays, rewritten...)
		}
	}
	return v.strays[folder]
}
