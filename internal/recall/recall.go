// Package recall is what the runtime offers a built-in source beyond the SDK: a
// look at all of its positions. It is internal so that it is not promised to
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
