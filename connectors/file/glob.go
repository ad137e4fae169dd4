package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/logchute/logchute/plugins/sdk"
)

// glob returns each regular file that the patterns match, once. Its name is the
// path as the pattern spells it, so a relative one stays the same when the
// pipeline's folder moves.
func glob(ctx context.Context, config sdk.Config, patterns []string) ([]*entry, error) {
	l := listing{config: config, files: map[identity]match{}, unreadable: map[string]*entry{}, realFolders: map[string]string{}}
	for _, pattern := range patterns {
		if err := l.glob(ctx, pattern); err != nil {
			return nil, err
		}
	}
	entries := slices.Collect(maps.Values(l.unreadable))
	for _, m := range l.files {
		entries = append(entries, m.entry)
	}
	return entries, nil
}

// listing gathers the matches of one call to glob.
type listing struct {
	config sdk.Config
	// files has one entry for a file, however many names lead to it.
	files       map[identity]match
	unreadable  map[string]*entry
	realFolders map[string]string
}

// match is one name of a file.
type match struct {
	*entry
	// links counts the kinds of link on the way to it: a folder, the name itself.
	links int
}

// outlasts reports whether m is the better name to keep a position under. A link
// such as "current" will point elsewhere tomorrow, and an absolute path changes
// when the folder moves. The order of the patterns plays no part.
func (m match) outlasts(other match) bool {
	switch {
	case m.links != other.links:
		return m.links < other.links
	case path.IsAbs(m.name) != path.IsAbs(other.name):
		return path.IsAbs(other.name)
	}
	return m.name < other.name
}

func (l *listing) glob(ctx context.Context, pattern string) error {
	// A name such as "export [1].jsonl" also stands for itself.
	if _, err := os.Lstat(l.config.Path(pattern)); err == nil {
		l.add(pattern)
	}

	// The pipeline's folder is never part of the glob, whatever its name holds.
	base, rest := doublestar.SplitPattern(pattern)
	options := []doublestar.GlobOption{doublestar.WithNoHidden()}
	if strings.Contains(rest, "**") {
		options = append(options, doublestar.WithNoFollow()) // Links can form a loop.
	}
	folder := tree{ctx: ctx, root: l.config.Path(base), unreadable: func(name string) {
		l.addUnreadable(path.Join(base, name))
	}}
	err := doublestar.GlobWalk(folder, rest, func(name string, _ fs.DirEntry) error {
		l.add(path.Join(base, name))
		return nil
	}, options...)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return fmt.Errorf("list files: %w", err)
	}
	return nil
}

func (l *listing) add(id string) {
	name := l.config.Path(id)
	info, err := os.Lstat(name)
	if err != nil {
		if !isAbsent(err) {
			l.addUnreadable(id)
		}
		return
	}
	var m match
	if folder := filepath.Dir(name); l.realFolder(folder) != folder {
		m.links++
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		m.links++
		if info, err = os.Stat(name); err != nil {
			if !isAbsent(err) {
				l.addUnreadable(id)
			}
			return
		}
	}
	m.entry = &entry{name: id, status: statusOf(info)}
	if other, listed := l.files[m.identity]; info.Mode().IsRegular() && (!listed || m.outlasts(other)) {
		l.files[m.identity] = m
	}
}

// addUnreadable lists a file or folder that cannot be looked into. Opening it
// then gives the reason: it is neither passed over in silence, nor in the way of
// the other files.
func (l *listing) addUnreadable(id string) {
	l.unreadable[id] = &entry{name: id}
}

func (l *listing) realFolder(folder string) string {
	if _, known := l.realFolders[folder]; !known {
		l.realFolders[folder] = resolve(folder)
	}
	return l.realFolders[folder]
}

// resolve follows the links in a path, unless it has just gone away.
func resolve(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// tree is a folder as a glob sees it. Unlike os.DirFS it takes names that are
// not UTF-8, and it hides the folders that Logchute itself writes.
type tree struct {
	ctx        context.Context
	root       string
	unreadable func(name string)
}

func (t tree) Open(name string) (fs.File, error) {
	return visit(t, name, func(name string) (fs.File, error) { return os.Open(name) })
}

func (t tree) Stat(name string) (fs.FileInfo, error) { return visit(t, name, os.Stat) }

func (t tree) ReadDir(name string) ([]fs.DirEntry, error) { return visit(t, name, os.ReadDir) }

func visit[T any](t tree, name string, look func(string) (T, error)) (found T, err error) {
	if err := t.ctx.Err(); err != nil {
		return found, err
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == ".logchute" || part == "_logchute" {
			return found, fs.ErrNotExist
		}
	}
	if found, err = look(filepath.Join(t.root, name)); err != nil && !isAbsent(err) {
		t.unreadable(name)
	}
	return found, err
}
