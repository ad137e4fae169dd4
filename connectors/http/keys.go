package http

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// Keys are remembered in a ring, whose pages are stored as notes beside the position.
// A new key thus costs the log one page, and the oldest key its place. A page is
// pageVersion and then pageKeys of [entry], in big-endian order.
const (
	maxKeys     = 100_000
	pageKeys    = 16
	pagePrefix  = "keys "
	pageVersion = 1
)

// fingerprint stands for a request that has an Idempotency-Key.
type fingerprint struct {
	Key     [16]byte
	Records [8]byte
}

// fingerprintOf returns nil for a request with no key.
func fingerprintOf(r *http.Request, lines []byte) *fingerprint {
	name := r.Header.Get("Idempotency-Key")
	if name == "" {
		return nil
	}
	key, records := sha256.Sum256([]byte(name)), sha256.Sum256(lines)
	return &fingerprint{[16]byte(key[:]), [8]byte(records[:])}
}

type entry struct {
	// Serial counts keys from 1, and gives the entry's place in the ring.
	Serial uint64
	Millis int64
	Print  fingerprint
}

// verdict is what its key makes of a request.
type verdict int

const (
	fresh verdict = iota
	repeated
	// misused is a key that came before with other records.
	misused
)

// durablePages outlives a source's readers, so that each starts from what the log has.
type durablePages struct {
	mu    sync.Mutex
	pages map[string][]byte
}

// Recall is how the runtime hands back the pages, among the positions.
func (d *durablePages) Recall(positions map[string][]byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pages = positions
}

func (d *durablePages) add(pages map[string][]byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pages == nil {
		d.pages = map[string][]byte{}
	}
	maps.Copy(d.pages, pages)
}

// keys is the keys that one reader has seen, durable or not. It serves one goroutine.
type keys struct {
	window time.Duration
	ring   map[uint64]*[pageKeys]entry
	// serials has the latest entry of each key in the ring.
	serials map[[16]byte]uint64
	last    uint64
	changed map[uint64]bool
}

func (d *durablePages) open(window time.Duration) (*keys, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	k := &keys{window: window, ring: map[uint64]*[pageKeys]entry{}, serials: map[[16]byte]uint64{}, changed: map[uint64]bool{}}
	for name, data := range d.pages {
		if !strings.HasPrefix(name, pagePrefix) || len(data) == 0 {
			continue
		}
		var page [pageKeys]entry
		if _, err := binary.Decode(data[1:], binary.BigEndian, &page); err != nil || data[0] != pageVersion {
			return nil, sdk.Permanent(fmt.Errorf("the stored position %q is no page of idempotency keys that this release knows; "+
				"if a newer logchute wrote it, use that one", name))
		}
		for _, e := range page {
			if e.Serial > 0 {
				*k.slot(e.Serial) = e
				k.serials[e.Print.Key], k.last = max(k.serials[e.Print.Key], e.Serial), max(k.last, e.Serial)
			}
		}
	}
	return k, nil
}

func pageOf(serial uint64) uint64 { return serial % maxKeys / pageKeys }

func (k *keys) slot(serial uint64) *entry {
	if k.ring[pageOf(serial)] == nil {
		k.ring[pageOf(serial)] = new([pageKeys]entry)
	}
	return &k.ring[pageOf(serial)][serial%pageKeys]
}

// judge remembers a request if it is fresh.
func (k *keys) judge(request *fingerprint, now time.Time) verdict {
	if request == nil || k.window == 0 {
		return fresh
	}
	if serial, ok := k.serials[request.Key]; ok {
		switch first := k.slot(serial); {
		case now.Sub(time.UnixMilli(first.Millis)) >= k.window:
		case first.Print == *request:
			return repeated
		default:
			return misused
		}
	}
	k.last++
	slot := k.slot(k.last)
	if k.serials[slot.Print.Key] == slot.Serial {
		delete(k.serials, slot.Print.Key)
	}
	*slot = entry{k.last, now.UnixMilli(), *request}
	k.serials[request.Key], k.changed[pageOf(k.last)] = k.last, true
	return fresh
}

// takeChanges returns the pages that have changed since it was last called.
func (k *keys) takeChanges() map[string][]byte {
	pages := make(map[string][]byte, len(k.changed))
	for page := range k.changed {
		// A page has a fixed size, and so always encodes.
		pages[pagePrefix+strconv.FormatUint(page, 10)], _ = binary.Append([]byte{pageVersion}, binary.BigEndian, k.ring[page])
	}
	clear(k.changed)
	return pages
}
