package vfs

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// SectorSize is the unit that a disk writes whole or not at all.
const SectorSize = 512

// PowerCut returns what the disk would hold if power failed now, and leaves m
// as it is. With a nil rng, everything unsynced is lost. Otherwise a random
// part of it survives, in no particular order: any of a directory's changes,
// any of a file's sectors, and any length between its old one and its new.
func (m *Mem) PowerCut(rng *rand.Rand) *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Mem{root: m.root.survivor(rng)}
}

func (n *inode) survivor(rng *rand.Rand) *inode {
	if !n.isDir() {
		data := n.survivingData(rng)
		return &inode{data: data, syncedData: slices.Clone(data)}
	}
	entries := maps.Clone(n.syncedEntries)
	for _, c := range n.changes {
		if rng != nil && rng.IntN(2) == 0 {
			c.apply(entries)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) { // Sorted, so that a seed repeats.
		entries[name] = entries[name].survivor(rng)
	}
	return &inode{entries: entries, syncedEntries: maps.Clone(entries)}
}

func (n *inode) survivingData(rng *rand.Rand) []byte {
	data := slices.Clone(n.syncedData)
	if rng == nil {
		return data
	}
	short, long := min(len(data), len(n.data)), max(len(data), len(n.data))
	sizes := [...]int{short, long, short + rng.IntN(long-short+1)}
	data = resize(data, sizes[rng.IntN(len(sizes))])
	end := min(n.dirtyTo, len(data), len(n.data))
	for pos := n.dirtyFrom / SectorSize * SectorSize; pos < end; pos += SectorSize {
		if rng.IntN(3) > 0 {
			copy(data[pos:], n.data[pos:min(pos+SectorSize, len(n.data))])
		}
	}
	return data
}

// Clone returns what the next process would find if this one were killed now:
// everything that was written, with the unsynced part still unsynced.
func (m *Mem) Clone() *Mem {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Mem{root: m.root.clone(map[*inode]*inode{})}
}

func (n *inode) clone(clones map[*inode]*inode) *inode {
	if n == nil || clones[n] != nil {
		return clones[n]
	}
	c := &inode{
		data: slices.Clone(n.data), syncedData: slices.Clone(n.syncedData),
		dirtyFrom: n.dirtyFrom, dirtyTo: n.dirtyTo,
		entries: maps.Clone(n.entries), syncedEntries: maps.Clone(n.syncedEntries),
		changes: slices.Clone(n.changes),
	}
	clones[n] = c
	for _, entries := range []map[string]*inode{c.entries, c.syncedEntries} {
		for name, child := range entries {
			entries[name] = child.clone(clones)
		}
	}
	for i := range c.changes {
		c.changes[i].inode = c.changes[i].inode.clone(clones)
	}
	return c
}

// FailWriteback does what Linux does when an fsync fails: unsynced bytes stay
// readable but count as clean, so no later Sync writes them.
func (m *Mem) FailWriteback() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.root.markClean()
}

func (n *inode) markClean() {
	n.dirtyFrom, n.dirtyTo = 0, 0
	for _, child := range n.entries {
		child.markClean()
	}
}
