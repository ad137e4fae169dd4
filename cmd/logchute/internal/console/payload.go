package console

import (
	"encoding/hex"
	"unicode/utf8"

	"github.com/logchute/logchute/plugins/sdk"
)

// allowance is how much of a record an answer carries.
type allowance struct {
	// value and key are in bytes. A header's name and its value get a key's each.
	value, key int
	headers    int
}

func inList() allowance { return allowance{value: 4 << 10, key: 256, headers: 16} }
func alone() allowance  { return allowance{value: 1 << 20, key: 4 << 10, headers: 256} }

// record shares no memory with the fetch that it came from. Its 64-bit numbers
// are strings in JSON, since JavaScript would round them.
type record struct {
	Partition int32      `json:"partition"`
	Offset    sdk.Offset `json:"offset,string"`
	// Timestamp is in milliseconds. A client may have sent any number.
	Timestamp int64    `json:"timestamp,string"`
	Key       *payload `json:"key"`
	Value     *payload `json:"value"`
	Headers   []header `json:"headers"`
	// HeaderCount includes those that are left out.
	HeaderCount int `json:"header_count"`
}

type header struct {
	Name  *payload `json:"name"`
	Value *payload `json:"value"`
}

// payload is the start of some bytes: as text if they are UTF-8, else in hex.
type payload struct {
	Data   string `json:"data"`
	Binary bool   `json:"binary,omitempty"`
	// Size is that of the whole, and Shown that of the part in Data.
	Size  int `json:"size"`
	Shown int `json:"shown"`
}

func (a allowance) record(partition int32, r sdk.Record) record {
	shown := record{
		Partition: partition, Offset: r.Offset, Timestamp: r.Timestamp.UnixMilli(),
		Key: newPayload(r.Key, a.key), Value: newPayload(r.Value, a.value), Headers: []header{}, HeaderCount: len(r.Headers),
	}
	for _, h := range r.Headers[:min(len(r.Headers), a.headers)] {
		shown.Headers = append(shown.Headers, header{newPayload([]byte(h.Key), a.key), newPayload(h.Value, a.key)})
	}
	return shown
}

// newPayload returns nil for nil, which is not the same as empty.
func newPayload(data []byte, limit int) *payload {
	if data == nil {
		return nil
	}
	shown := min(len(data), limit)
	if !utf8.Valid(data) {
		return &payload{Data: hex.EncodeToString(data[:shown]), Binary: true, Size: len(data), Shown: shown}
	}
	for shown < len(data) && !utf8.RuneStart(data[shown]) {
		shown--
	}
	return &payload{Data: string(data[:shown]), Size: len(data), Shown: shown}
}
