package file

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
	"os"
	"path"
	"slices"
	"time"
)

// startBytes is how much of a stream's start is kept in memory.
const startBytes = 256

// survey is one look at the files. It gives each stream the file that holds it, and
// makes a stream of each other file that has something new.
type survey struct {
	*catalog
	ctx   context.Context
	began time.Time
	// first is set if there was no survey before, and may be none after.
	first bool

	all []*stream
	// newest has, by origin, the last stream that was read under that name.
	newest map[string]*stream

	files    map[string]*entry
	seen     map[identity]bool
	byFamily map[string][]*entry
	byInode  map[uint64][]*entry
	folders  map[string][]string
	strays   map[string][]*entry
	// origins has the names that rotations may be of, and schemes the origin of
	// each likeness that a stream has been found under.
	origins map[string]bool
	schemes map[string]string
}

func (c *catalog) survey(ctx context.Context) error {
	if c.err != nil {
		return c.err
	}
	listed, err := glob(ctx, c.config, c.patterns)
	if err != nil {
		return err
	}
	v := &survey{
		catalog: c, ctx: ctx, began: c.now(), first: c.entries == nil, newest: map[string]*stream{},
		files: map[string]*entry{}, seen: map[identity]bool{}, byFamily: map[string][]*entry{}, byInode: map[uint64][]*entry{},
		folders: map[string][]string{}, strays: map[string][]*entry{}, origins: map[string]bool{}, schemes: map[string]string{},
	}
	// Where two streams could have one file, the later and longer has it.
	v.all = slices.SortedFunc(maps.Values(c.streams), func(a, b *stream) int {
		return cmp.Or(cmp.Compare(b.Modified, a.Modified), cmp.Compare(b.Offset, a.Offset), cmp.Compare(a.id, b.id))
	})
	for _, s := range v.all {
		if other := v.newest[s.Origin]; s.Offset > 0 && s.Generation > 0 && (other == nil || s.Generation > other.Generation) {
			v.newest[s.Origin] = s
		}
		v.origins[s.Origin] = s.followed
		v.noteScheme(s)
	}
	for _, e := range listed {
		e.listed, v.origins[e.name] = true, true
	}
	for _, e := range listed {
		v.admit(e)
	}
	v.addRotations()
	v.keep()
	for known := -1; known < len(v.schemes); {
		known = len(v.schemes)
		if v.seek(); known < len(v.schemes) {
			v.addRotations()
		}
	}
	v.adopt()
	for _, e := range v.files {
		e.forget()
	}
	if err := ctx.Err(); err != nil {
		// Files went unread, so this survey's verdicts must not be built on.
		for _, e := range v.files {
			e.status = status{}
		}
		return err
	}
	c.entries = v.files
	return nil
}

// noteScheme learns how a stream's origin is rotated, where its name does not say.
func (v *survey) noteScheme(s *stream) {
	if s.followed && s.File != s.Origin && unrotated(s.File) != unrotated(s.Origin) && !v.matches(s.File) {
		v.schemes[likeness(s.File)] = s.Origin
	}
}

func (v *survey) familyOf(name string) string {
	if base := unrotated(name); v.origins[base] {
		return base
	}
	if len(v.schemes) > 0 && !v.origins[name] {
		return cmp.Or(v.schemes[likeness(name)], unzipped(name))
	}
	return unzipped(name)
}

func (v *survey) admit(e *entry) {
	e.family = v.familyOf(e.name)
	if before := v.entries[e.name]; before != nil && before.identity == e.identity {
		e.heldBack, e.ignored = before.heldBack, before.ignored && before.status == e.status
	}
	v.files[e.name], v.seen[e.identity] = e, true
	v.byFamily[e.family], v.byInode[e.inode] = append(v.byFamily[e.family], e), append(v.byInode[e.inode], e)
}

// include adds a file that paths do not match, and returns its entry if it has one.
func (v *survey) include(name string) *entry {
	if v.files[name] == nil {
		if info, err := os.Lstat(v.config.Path(name)); err == nil && info.Mode().IsRegular() && !v.seen[statusOf(info).identity] {
			v.admit(&entry{name: name, status: statusOf(info)})
		}
	}
	return v.files[name]
}

// folder returns the names of the files in a folder.
func (v *survey) folder(folder string) []string {
	if _, read := v.folders[folder]; !read {
		// What paths match in a folder that cannot be read has been reported by the glob.
		found, _ := os.ReadDir(v.config.Path(folder))
		v.folders[folder] = nil
		for _, file := range found {
			v.folders[folder] = append(v.folders[folder], path.Join(folder, file.Name()))
		}
	}
	return v.folders[folder]
}

// addRotations adds the files that streams were last in, and those whose names
// are rotations of one that is followed.
func (v *survey) addRotations() {
	folders := map[string]bool{}
	for origin, followed := range v.origins {
		if followed {
			folders[path.Dir(origin)] = true
		}
	}
	for folder := range folders {
		for _, name := range v.folder(folder) {
			if e := v.files[name]; e != nil && e.listed {
				continue
			}
			switch family, e := v.familyOf(name), v.files[name]; {
			case family == name || !v.origins[family]:
			case e == nil:
				v.include(name)
			case e.family != family:
				e.family, e.ignored, v.byFamily[family] = family, false, append(v.byFamily[family], e)
			}
		}
	}
	for _, s := range v.all {
		if s.followed && s.File != s.Origin && (v.first || s.holder != nil) {
			v.include(s.File)
			v.include(unzipped(s.File) + ".gz")
			v.include(unzipped(s.File) + ".zst")
		}
	}
}

func (v *survey) assign(s *stream, e *entry) {
	if s.File != e.name {
		s.notify(slog.LevelDebug, "following a file to its new name", "file", s.File, "now", e.name)
	}
	s.holder, s.File, s.Inode, e.taken, e.ignored = e, e.name, e.inode, true, false
	if e.probed {
		s.start = bytes.Clone(e.head[:min(len(e.head), startBytes)])
		e.forget() // A first survey would otherwise hold the start of every file.
	}
	if s.Since == 0 {
		s.Since = e.modified - 1
		for _, rotated := range v.byFamily[e.family] {
			if !rotated.listed && !rotated.taken {
				s.Since = max(s.Since, rotated.modified)
			}
		}
	}
	v.noteScheme(s)
}
