package column

import (
	"encoding/binary"
	"math/bits"
)

// hashMultiplier is 2^64 over the golden ratio.
const hashMultiplier = 0x9e3779b97f4a7c15

// keyTable finds a struct's members by their keys. It is asked for every value
// when keys are long or come in no fixed order, so its hash is a cheap one. The
// limits on columns bound what colliding keys can cost.
type keyTable struct {
	slots []keySlot // open addressing, at most a quarter full
	count int
}

type keySlot struct {
	hash uint64
	node *node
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
	t.slots, t.count = make([]keySlot, size), 0
	for _, s := range old {
		if s.node != nil && s.node != without {
			if t.add(s.node); s.node.next == without {
				s.node.next = nil
			}
		}
	}
}

func hashKey(key []byte) uint64 {
	size := len(key)
	hash, last := uint64(size), uint64(0)
	switch {
	case size >= 8:
		for rest := key; len(rest) > 8; rest = rest[8:] {
			hash = mix(hash ^ binary.LittleEndian.Uint64(rest))
		}
		last = binary.LittleEndian.Uint64(key[size-8:])
	case size >= 4:
		last = uint64(binary.LittleEndian.Uint32(key))<<32 | uint64(binary.LittleEndian.Uint32(key[size-4:]))
	case size > 0:
		last = uint64(key[0])<<24 | uint64(key[size/2])<<16 | uint64(key[size-1])<<8
	}
	return mix(hash ^ last)
}

func mix(word uint64) uint64 {
	high, low := bits.Mul64(word, hashMultiplier)
	return high ^ low
}
