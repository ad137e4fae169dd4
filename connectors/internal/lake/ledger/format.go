package ledger

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// version is the highest of entries, checkpoints and history. It must rise with any
// addition that an older release could not safely ignore.
const version = 2

// versionOf returns the lowest version that can hold an object, so that a table
// stays open to older releases for as long as it can.
func versionOf(value any) int {
	revives := func(e entry) bool { return e.Replace != nil && len(e.Replace.Revives) > 0 }
	e, _ := value.(entry)
	folded, _ := value.(history)
	if revives(e) || slices.ContainsFunc(folded.Entries, revives) {
		return 2
	}
	return 1
}

// series is a kind of object, with one name for each number.
type series int

const (
	entries series = iota
	// doneMarks are empty, and share the folder of entries so that one listing
	// shows both.
	doneMarks
	// checkpoints have a folder to themselves, so that its listing is a snapshot.
	checkpoints
	// histories are numbered by their last entry.
	histories
)

func (s series) folder() string {
	switch s {
	case checkpoints:
		return "checkpoints"
	case histories:
		return "history"
	default:
		return "entries"
	}
}

func (s series) suffix() string {
	if s == doneMarks {
		return ".done"
	}
	return ".json"
}

func (s series) name(n Number) string { return fmt.Sprintf("%s/%012d%s", s.folder(), n, s.suffix()) }

// numbers picks the members of s out of a listing of its folder.
func (s series) numbers(listing []string) []Number {
	var numbers []Number
	for _, name := range listing {
		n, err := strconv.ParseInt(strings.TrimSuffix(name, s.suffix()), 10, 64)
		if err == nil && s.name(Number(n)) == s.folder()+"/"+name {
			numbers = append(numbers, Number(n))
		}
	}
	return numbers
}

// highest returns the highest member of s in a listing of its folder, or 0.
func (s series) highest(listing []string) Number {
	var highest Number
	for _, n := range s.numbers(listing) {
		highest = max(highest, n)
	}
	return highest
}

// history holds the entries between two checkpoints. The one before it ends
// just below its first entry.
type history struct {
	Entries []entry `json:"entries"`
}

// envelope wraps every object but a done mark. A flipped digit in an offset
// would otherwise be valid JSON, and skip or repeat records.
type envelope struct {
	Version  int             `json:"version"`
	Checksum uint32          `json:"crc32c"`
	Body     json.RawMessage `json:"body"`
}

func checksum(body []byte) uint32 { return crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)) }

func encode(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode for the ledger: %w", err)
	}
	return fmt.Appendf(nil, `{"version":%d,"crc32c":%d,"body":%s}`+"\n", versionOf(value), checksum(body), body), nil
}

func decode(name string, data []byte, value any) error {
	var wrapped envelope
	// A field of another type does not stop the version from being read.
	err := json.Unmarshal(data, &wrapped)
	switch {
	case wrapped.Version > version:
		return sdk.Permanent(fmt.Errorf("%s/%s has format version %d, and this release reads up to %d: upgrade logchute",
			store.LedgerFolder, name, wrapped.Version, version))
	case err != nil:
	case wrapped.Version < 1:
		err = errors.New("it has no version")
	case wrapped.Checksum != checksum(wrapped.Body):
		err = errors.New("its checksum is wrong")
	default:
		err = json.Unmarshal(wrapped.Body, value)
	}
	if err != nil {
		return damaged(name, err)
	}
	return nil
}

var errMissing = errors.New("it is missing")

// damaged hides its cause from errors.Is: a stored entry that breaks the rules
// is not a conflict that another try could settle.
func damaged(name string, cause error) error {
	return sdk.Permanent(fmt.Errorf("the ledger is damaged at %s/%s: %s; restore it from a backup, or land into a new `path`",
		store.LedgerFolder, name, cause.Error()))
}
