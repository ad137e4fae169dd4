package s3

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// A staged file is a row of ordinary objects, its pieces, which are named for its
// handle: 7-TOKEN.1, 7-TOKEN.2, 7-TOKEN.3.last. A listing tells all about it.
//
// To stage it as an incomplete multipart upload would save a copy, but is not
// durable. A bucket's rules abort such uploads, and MinIO ruins one if the client
// goes away while it is being completed.
const (
	stagedFolder = ledgerFolder + "staged/"
	lastSuffix   = ".last"
)

func newHandle(owner int64) store.Handle { return store.Handle(fmt.Sprint(owner, "-", rand.Text())) }

// ownerOf reports false for a handle that newHandle did not make.
func ownerOf(handle store.Handle) (int64, bool) {
	number, token, _ := strings.Cut(string(handle), "-")
	owner, err := strconv.ParseInt(number, 10, 64)
	return owner, err == nil && token != "" && !strings.ContainsAny(token, "./")
}

type piece struct {
	handle store.Handle
	// number counts from 1, as the parts of an upload do.
	number int
	last   bool
}

func (p piece) path() string {
	path := fmt.Sprint(stagedFolder, p.handle, ".", p.number)
	if p.last {
		path += lastSuffix
	}
	return path
}

// parsePiece reports false for a name that is not a piece's.
func parsePiece(name string) (piece, bool) {
	rest, last := strings.CutSuffix(name, lastSuffix)
	handle, digits, _ := strings.Cut(rest, ".")
	number, _ := strconv.Atoi(digits)
	p := piece{store.Handle(handle), number, last}
	_, ok := ownerOf(p.handle)
	return p, ok && number > 0 && p.path() == stagedFolder+name
}

// pieces are those of one file, in any order.
type pieces []piece

func (all pieces) whole() bool {
	return slices.ContainsFunc(all, func(p piece) bool { return p.last && p.number == len(all) })
}

// listPieces returns the pieces whose names start with any of prefixes.
func (c *connection) listPieces(ctx context.Context, prefixes ...string) (map[store.Handle]pieces, error) {
	files := map[store.Handle]pieces{}
	for _, prefix := range prefixes {
		err := c.walk(ctx, stagedFolder+prefix, func(rest string, _ int64) {
			if p, ok := parsePiece(prefix + rest); ok {
				files[p.handle] = append(files[p.handle], p)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// findPieces lists what the handles' owners have staged, and so passes over the
// many files that a replay may be holding.
func (c *connection) findPieces(ctx context.Context, handles []store.Handle) (map[store.Handle]pieces, error) {
	var prefixes []string
	for _, handle := range handles {
		if owner, ok := ownerOf(handle); ok {
			prefixes = append(prefixes, fmt.Sprint(owner, "-"))
		}
	}
	slices.Sort(prefixes)
	return c.listPieces(ctx, slices.Compact(prefixes)...)
}

func (c *connection) deletePieces(ctx context.Context, all pieces) error {
	return forEach(ctx, all, func(ctx context.Context, _ int, p piece) error { return c.remove(ctx, p.path()) })
}

// Staged implements [store.Store]. A file that lacks a piece is lost.
func (c *connection) Staged(ctx context.Context) (staged []store.Staged, err error) {
	files, err := c.listPieces(ctx, "")
	for handle, pieces := range files {
		owner, _ := ownerOf(handle)
		staged = append(staged, store.Staged{Owner: owner, Handle: handle, Lost: !pieces.whole()})
	}
	return staged, err
}

// Discard implements [store.Store].
func (c *connection) Discard(ctx context.Context, handles []store.Handle) error {
	files, err := c.findPieces(ctx, handles)
	if err != nil {
		return err
	}
	var garbage pieces
	for _, handle := range handles {
		garbage = append(garbage, files[handle]...)
	}
	return c.deletePieces(ctx, garbage)
}
