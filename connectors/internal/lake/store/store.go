// Package store is where a table's bytes are kept: the [Store] interface that
// the ledger is written against, and its implementation on a local disk. It
// knows nothing of what the bytes mean, and imports only plugins/sdk.
package store

import (
	"context"
	"fmt"
	"io"
)

// LedgerFolder is the folder, at the top of a table, that holds everything but
// its data files. Hive and Spark pass over names that start with an underscore.
const LedgerFolder = "_logchute"

// Store is one task's connection to one table. It is used from one goroutine,
// while any number of other stores, in any process, work on the same table.
//
// A store holds objects and files. Objects make up the ledger: they are small,
// never change, and are named "folder/name" under [LedgerFolder]. Files hold
// the data: they are staged, where no reader sees them, and then published.
//
// A call that fails, in any way but those that its comment names, may have had
// all, some or none of its effect, and may yet have it. An error that trying
// again cannot cure is marked with sdk.Permanent.
type Store interface {
	// Create makes an object, which appears whole or not at all. If the name is
	// taken it changes nothing, and its error wraps fs.ErrExist. Either way the
	// object of that name is durable on return.
	Create(ctx context.Context, name string, data []byte) error
	// Read returns an object, or an error that wraps fs.ErrNotExist. What it
	// returns is durable, even if the object's creator has yet to learn so.
	Read(ctx context.Context, name string) ([]byte, error)
	// List returns the names in a folder of objects, without the folder, in any
	// order. It has every object that was there throughout the call, and of a
	// folder with only a few objects it is a snapshot.
	List(ctx context.Context, folder string) ([]string, error)
	// Delete removes those of the objects that exist.
	Delete(ctx context.Context, names []string) error

	// Stage makes a durable, unseen file for each of paths, which are relative
	// to the table and use slashes. It calls write for each in turn.
	Stage(ctx context.Context, owner int64, paths []string, write func(i int, w io.Writer) error) ([]Handle, error)
	// Staged lists the files that were begun and are neither published nor
	// discarded. Its cost does not depend on how many have been published.
	Staged(ctx context.Context) ([]Staged, error)
	// Publish durably moves staged files to their paths, and never overwrites.
	// It may be repeated, and may race with itself. If files are neither staged
	// nor at their paths, it publishes the others and returns a [*MissingError].
	Publish(ctx context.Context, files []File) error
	// Discard removes those of the files that are still staged. It never touches
	// a published file.
	Discard(ctx context.Context, handles []Handle) error

	// Files returns the size of every file outside [LedgerFolder], by path,
	// whoever made it. It has every file that was there throughout the call.
	Files(ctx context.Context) (map[string]int64, error)
	// Open reads a published file from an offset within it to its end. If there is
	// no such file, its error wraps fs.ErrNotExist.
	Open(ctx context.Context, path string, offset int64) (io.ReadCloser, error)
	// Remove durably deletes those of the published files that exist.
	Remove(ctx context.Context, paths []string) error
	// Mark durably makes an empty file, and its folders, at each path that has no
	// file. It may race with itself.
	Mark(ctx context.Context, paths []string) error

	Close() error
}

// Handle names a staged file, in a form that only its store understands. It is
// UTF-8, holds no secret, and is never used again.
type Handle string

// Staged is a staged file, with the owner that [Store.Stage] was given.
type Staged struct {
	Owner  int64
	Handle Handle
	// Lost is set if only the record of the file is left, as when a bucket's rules
	// have aborted its upload. It may also be set for one that is just published.
	Lost bool
}

// File is a staged file, with the path that it was staged for.
type File struct {
	Path   string
	Handle Handle
}

// MissingError reports files that are neither staged nor published.
type MissingError struct {
	// Files has at least one.
	Files []File
}

func (e *MissingError) Error() string {
	first := e.Files[0]
	text := fmt.Sprintf("%s is neither in the table nor staged as %s", first.Path, first.Handle)
	if more := len(e.Files) - 1; more > 0 {
		text += fmt.Sprintf(", and %d more are missing too", more)
	}
	return text
}
