package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"
)

// digest sums up what an entry says, wherever it stands in the file and however it
// is laid out.
func (b *builder) digest(n *node) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", b.dir)
	b.spell(hash, n, false)
	return hex.EncodeToString(hash.Sum(nil))
}

// spell writes a node out. The order of an entry's own keys means nothing, but
// further in it may, as among columns.
func (b *builder) spell(w io.Writer, n *node, ordered bool) {
	text, _, _ := b.env.expand(n.text)
	fmt.Fprintf(w, "(%s %q", n.kind, text)
	for _, item := range n.items {
		b.spell(w, item, true)
	}
	entries := n.entries
	if !ordered {
		entries = slices.SortedFunc(slices.Values(entries), func(a, b entry) int { return strings.Compare(a.key, b.key) })
	}
	for _, e := range entries {
		fmt.Fprintf(w, "%q", e.key)
		b.spell(w, e.node, true)
	}
	fmt.Fprint(w, ")")
}
