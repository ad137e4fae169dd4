package column

import (
	"encoding/binary"
	"math/bits"
)

// hashMultiplier is 2^64 over the golden ratio.
const hashMultiplier = 0x9e3779b97f4a7c15

// keyTable finds a struct's members by their keys. It is asked for every value
// when keys are long, so its hash is a cheap one. The limits on columns bound what
// colliding keys can cost.
type keyTable struct {
	slots []keySlot // open addressing, at most a quarter full
	count int
	// guesses serve keys that come in no fixed order.
	guesses *[256]*node
}

type keySlot struct {
	hash uint64
	node *node
}

// guess returns where to keep the member that a key, as a record spells it, last led
// to. Other keys share the place.
func (t *keyTable) guess(text *[maxPatternSize]byte, size uint32) **node {
	if t.guesses == nil {
		t.guesses = new([256]*node)
	}
	start, end := binary.LittleEndian.Uint64(text[:])&(1<<(8*size)-1), text[min(size-1, maxPatternSize-1)]
	return &t.guesses[(start+uint64(end))*hashMultiplier>>56]
}

func (t *keyTable) find(key []byte) *node {
	if t.count == 0 {
		return nil
	}
	hash := hashKey(key)
	for i := hash; ; i++ {
		if s := t.slots[i&uint64(len(t.slots)-1)]; s.node == nil || s.hash == hash && s.node.key == string(key) {
			return s.node
		}
	}
}

func (t *keyTable) add(n *node) {
	if 4*t.count >= len(t.slots) {
		t.rebuild(max(8, 2*len(t.slots)), nil)
	}
	hash, mask := hashKey([]byte(n.key)), uint64(len(t.slots)-1)
	i := hash
	for t.slots[i&mask].node != nil {
		i++
	}
	t.slots[i&mask] = keySlot{hash, n}
	t.count++
}

// remove takes n out, and with it every guess that could lead to it.
func (t *keyTable) remove(n *node) { t.rebuild(len(t.slots), n) }

func (t *keyTable) rebuild(size int, without *node) {
	old := t.slots
	*t = keyTable{slots: make([]keySlot, size)}
	for _, s := range old {
		if s.node != nil && s.node != without {
			if t.add(s.node); s.node.next == without {
				s.node.next = nil
			}
		}
	}
}

// hashKey reads past the end of a key and masks that off, since a branch on the size
// of keys in random order would mostly be mispredicted.
func hashKey(key []byte) uint64 {
	hash := uint64(len(key))
	for ; len(key) > 16; key = key[8:] {
		hash = mix(hash ^ binary.LittleEndian.Uint64(key))
	}
	last := key
	if cap(key) < 16 {
		last = append(make([]byte, 0, 16), key...)
	}
	size := uint(8 * len(key))
	low, high := binary.LittleEndian.Uint64(last[:8])&(1<<size-1), binary.LittleEndian.Uint64(last[8:16])&(1<<(max(size, 64)-64)-1)
	return mix(hash ^ low ^ high*hashMultiplier)
}

func mix(word uint64) uint64 {
	high, low := bits.Mul64(word, hashMultiplier)
	return high ^ low
}
