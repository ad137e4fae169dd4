// Package recall is what the runtime offers a built-in source beyond the SDK: a
// look at all of its positions, and room for more. It is internal so that it is not promised to
// plugins, and it imports only plugins/sdk.
package recall

import "github.com/logchute/logchute/plugins/sdk"

// Source is a local source that needs its positions to name its splits, as one
// does that must know a file again under another name.
type Source interface {
	sdk.Source
	// Recall is given the durable position of every split, by id, and may keep
	// them. It is called while no reader is open, before Splits, and again
	// whenever the runtime starts over from what is durable.
	Recall(positions map[string][]byte)
}

// Keeper is a [Source] that stores more than a position can hold, as notes.
type Keeper interface {
	Source
	// KeepsNotes reports whether its readers are [Reader]s that take any.
	KeepsNotes() bool
}

// Reader is a reader of a [Keeper].
type Reader interface {
	sdk.Reader
	// Notes is called after each Read that succeeds. What it returns is stored with
	// that batch's position, as the positions of splits that are never listed.
	Notes() map[string][]byte
}
