package file

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"
)

// copyTime is how long a new file that starts like another is held back, to see
// whether the other is truncated.
const copyTime = 2 * time.Second

// kin is the streams of one family.
type kin struct {
	streams []*stream
	// since is when the first of them was found, or zero.
	since int64
}

// adopt makes a stream of each file that holds none, unless it has nothing new.
func (v *survey) adopt() {
	var left []*entry
	for _, e := range v.files {
		if !e.taken && !e.ignored {
			left = append(left, e)
		}
	}
	if len(left) == 0 {
		return
	}
	// Originals go before their copies, which have longer names.
	slices.SortFunc(left, func(a, b *entry) int { return cmp.Or(len(a.name)-len(b.name), cmp.Compare(a.name, b.name)) })
	families := map[string]*kin{}
	family := func(name string) *kin {
		families[name] = cmp.Or(families[name], new(kin))
		return families[name]
	}
	for _, s := range v.all {
		for _, name := range slices.Compact([]string{v.familyOf(s.Origin), v.familyOf(s.File)}) {
			family(name).add(s)
		}
	}
	for _, e := range left {
		if k := family(e.family); v.isNew(e, k) {
			v.begin(e, k)
		}
	}
}

func (k *kin) add(s *stream) {
	if k.streams = append(k.streams, s); s.Since != 0 && s.followed {
		k.since = min(cmp.Or(k.since, s.Since), s.Since)
	}
}

func (v *survey) isNew(e *entry, k *kin) bool {
	switch {
	case !e.listed && (!e.isRotated() || k.since == 0 || e.modified <= k.since):
		e.ignored = true
		return false
	case !v.probe(e):
		return !errors.Is(e.err, errChanged) // Its reader reports any other error.
	case e.size == 0:
		// An empty file is worth a stream only to record since when its name is followed.
		return e.listed && !slices.ContainsFunc(k.streams, func(s *stream) bool { return s.Offset > 0 })
	case e.name != e.family:
		return !v.isCopy(e, k)
	}
	return !v.holdBack(e)
}

// isCopy reports whether a rotated or compressed file has nothing that is not
// read from another, or may yet turn out so.
func (v *survey) isCopy(e *entry, k *kin) bool {
	for _, s := range k.streams {
		switch {
		case s.holder != nil && s.Offset == 0:
			// The verdict must not stand: the original may be truncated before it is read.
			if e.isRotated() && v.isCopyOf(e, s.holder) {
				return true
			}
		case s.holder != nil && v.isCopyOf(e, s.holder):
			e.ignored = len(e.head) > 0
			if e.listed && !e.isRotated() && e.ignored {
				s.notify(slog.LevelInfo, "a compressed copy of a file is not read as well", "file", s.File, "copy", e.name)
			}
			return true
		case !v.startsLike(e, s):
		case s.holder != nil && !v.has(s.holder, s.mark):
			return true // The original was rotated a moment ago, and the next survey will see that.
		case s.holder == nil && e.isRotated() && e.name != s.Origin && e.modified <= s.Modified:
			// What was written between the copy and the truncation was read too.
			e.ignored = true
			return true
		}
	}
	return false
}

// holdBack reports whether a new file should wait because it starts like another.
// It may be a copy of one about to be truncated, or the old content being put back.
func (v *survey) holdBack(e *entry) bool {
	if v.first || !e.heldBack.IsZero() && v.began.Sub(e.heldBack) >= copyTime {
		return false
	}
	like := slices.ContainsFunc(v.all, func(s *stream) bool {
		return len(s.start) > 0 && bytes.HasPrefix(e.head, s.start[:min(int64(len(s.start)), s.Offset)]) && v.startsLike(e, s)
	})
	if like && e.heldBack.IsZero() {
		e.heldBack = v.began
	}
	return like
}

// begin gives a file a stream of which nothing has been read.
func (v *survey) begin(e *entry, k *kin) {
	p := position{Origin: e.family, File: e.name}
	if e.listed {
		p.Origin, p.Generation = e.name, 1
	}
	before := v.newest[e.name]
	if before != nil {
		p.Generation = before.Generation + 1
	}
	var s *stream
	if i := slices.IndexFunc(k.streams, func(s *stream) bool { return s.Offset == 0 && s.holder == nil && s.File == e.name }); i >= 0 {
		s = k.streams[i]
		s.Origin, s.Generation, s.followed = p.Origin, p.Generation, true
	} else {
		s = v.add(p)
		if before != nil && before.holder == nil && before.File == e.name {
			s.notify(slog.LevelWarn, "the file was truncated or replaced, and no copy of what it held is beside it; reading it from its start",
				"file", e.name, "bytes_read_before", before.Offset, "size", e.size)
		}
		defer k.add(s)
	}
	e.heldBack = time.Time{}
	v.assign(s, e)
}
