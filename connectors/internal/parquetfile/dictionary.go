package parquetfile

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// trialSize is how many distinct values a dictionary may gather before it has
// to show that values repeat.
const trialSize = 1 << 14

const (
	cachedSize = 1 << 10 // distinct strings that are likely to stay in cache
	batchSize  = 64
)

// pays reports whether a dictionary and its indices are clearly smaller than
// the values written out.
func pays(dictionaryBytes, distinct, count, plainBytes int) bool {
	const pageHeader = 16
	return pageHeader+dictionaryBytes+count*indexWidth(distinct)/8 < plainBytes-plainBytes/8
}

// byteArrays builds its dictionary as values arrive, so that a repeated string
// is neither copied nor held twice.
type byteArrays struct {
	// data is in the PLAIN encoding, each value after its length. It holds
	// each distinct value once or, when plain is set, every value. It has a
	// window's capacity to spare.
	data       []byte
	plain      bool
	count      int
	plainBytes int

	distinct int
	indices  []uint32
	table    []slot // open addressing
	room     int    // the distinct values that table is good for

	// A dictionary too large for the cache looks values up in batches. Until
	// then they are at the end of data, and their hashes at the end of indices.
	pending, pendingStart int
	touched               byte // keeps the compiler from dropping loads
}

type slot struct {
	hash, index uint32
	start       uint32 // in data, after the length; so zero marks a free slot
}

const slotSize = 12

func (a *byteArrays) add(value []byte) {
	if cap(value) < windowSize {
		var padded window
		value = padded[:copy(padded[:], value)]
	}
	if a.distinct >= a.room && !a.plain && a.pending == 0 {
		a.makeRoom()
	}
	a.count++
	a.plainBytes += 4 + len(value)
	if a.plain {
		a.store(value)
		return
	}
	hash := hashBytes(value)
	if a.distinct < cachedSize {
		index, isNew := a.find(value, hash, len(a.data))
		if a.indices = push(a.indices, index); isNew {
			a.store(value)
		}
		return
	}
	if a.pending == 0 {
		a.pendingStart = len(a.data)
	}
	a.store(value)
	a.indices = push(a.indices, hash)
	if a.pending++; a.pending == batchSize {
		a.settle()
	}
}

// find returns the index of a value. If the value is new, the caller must put
// it in data at the offset free.
func (a *byteArrays) find(value []byte, hash uint32, free int) (index uint32, isNew bool) {
	for i, mask := hash, uint32(len(a.table)-1); ; i++ {
		s := &a.table[i&mask]
		if s.start == 0 {
			*s = slot{hash, uint32(a.distinct), uint32(free + 4)}
			a.distinct++
			return s.index, true
		}
		if s.hash == hash && sameBytes(value, firstArray(a.data[s.start-4:])) {
			return s.index, false
		}
	}
}

// settle looks the pending values up, and keeps only the new ones in data.
func (a *byteArrays) settle() {
	if a.pending == 0 {
		return
	}
	hashes := a.indices[len(a.indices)-a.pending:]
	// These loads do not depend on each other, so their cache misses overlap.
	for _, hash := range hashes {
		a.touched += a.data[a.table[hash&uint32(len(a.table)-1)].start]
	}
	rest, free := a.data[a.pendingStart:], a.pendingStart
	for i, hash := range hashes {
		value := firstArray(rest)
		index, isNew := a.find(value, hash, free)
		if hashes[i] = index; isNew {
			free += copy(a.data[free:], rest[:4+len(value)])
		}
		rest = rest[4+len(value):]
	}
	a.data, a.pending = a.data[:free], 0
}

func (a *byteArrays) store(value []byte) {
	if size := 4 + len(value) + windowSize; cap(a.data)-len(a.data) < size {
		a.data = grow(a.data, size)
	}
	data := binary.LittleEndian.AppendUint32(a.data, uint32(len(value)))
	if rest := data[len(data):cap(data)]; len(value) > windowSize || cap(value) < windowSize {
		copy(rest, value)
	} else {
		w := window(value[:windowSize]) // By way of a variable, the copy needs no call.
		*(*window)(rest) = w
	}
	a.data = data[:len(data)+len(value)]
}

// makeRoom doubles the table, or gives up a dictionary that is not worth it.
func (a *byteArrays) makeRoom() {
	if a.distinct >= trialSize && len(a.data) > a.plainBytes-a.plainBytes/16 {
		a.makePlain()
		return
	}
	old := a.table
	a.table = make([]slot, max(4, 2*len(old)))
	a.room = len(a.table) / 2
	if len(a.table) <= 2*cachedSize {
		a.room = len(a.table) / 4 // Where nothing misses the cache, a second probe is the main cost.
	}
	mask := uint32(len(a.table) - 1)
	for _, s := range old {
		if s.start != 0 {
			i := s.hash
			for a.table[i&mask].start != 0 {
				i++
			}
			a.table[i&mask] = s
		}
	}
}

// makePlain writes every value out. It is called only when that takes little
// more room than the dictionary does.
func (a *byteArrays) makePlain() {
	a.plain = true
	if a.distinct < a.count {
		starts := make([]uint32, a.distinct)
		for _, s := range a.table {
			if s.start != 0 {
				starts[s.index] = s.start - 4
			}
		}
		dictionary := a.data
		a.data = make([]byte, 0, max(a.plainBytes, cap(dictionary)))
		for _, index := range a.indices {
			a.store(firstArray(dictionary[starts[index]:]))
		}
	}
	a.indices = a.indices[:0]
}

func (a *byteArrays) reset() {
	clear(a.table)
	*a = byteArrays{data: a.data[:0], indices: a.indices[:0], table: a.table, room: a.room}
}

// firstArray returns the byte array that PLAIN data starts with.
func firstArray(data []byte) []byte {
	return data[4 : 4+binary.LittleEndian.Uint32(data)]
}

// wordDictionary is built in one pass when a chunk is encoded: an index would
// save little memory over a word, and this way one table serves every column.
type wordDictionary struct {
	words   []uint64
	indices []uint32
	table   []uint32 // one more than an index into words; zero is free
}

// build reports whether a dictionary pays for values of the given size.
func (d *wordDictionary) build(values []uint64, size int) bool {
	slots := 1 << bits.Len(uint(len(values)))
	if cap(d.table) < slots {
		d.table, d.indices = make([]uint32, slots), make([]uint32, slots)
	}
	table, indices, words := d.table[:slots], d.indices[:len(values)], d.words[:0]
	clear(table)
	seed, mask := rand.Uint64(), uint64(slots-1)
	for n, value := range values {
		i := fold(value^seed, 0x9e3779b97f4a7c15) & mask
		for table[i] != 0 && words[table[i]-1] != value {
			i = (i + 1) & mask
		}
		if table[i] == 0 {
			if len(words) > len(values)/2 || len(words) == trialSize && n < trialSize+trialSize/16 {
				d.words = words
				return false
			}
			words = append(words, value)
			table[i] = uint32(len(words))
		}
		indices[n] = table[i] - 1
	}
	d.words, d.indices = words, indices
	return pays(size*len(words), len(words), len(values), size*len(values))
}
