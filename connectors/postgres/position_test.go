package postgres

import (
	"bytes"
	"strings"
	"testing"
)

const storedV1 = `{"version":1,"system":"7","lsn":23803720,"changes":2,"tables":[{"name":"a","oid":1,"member":2},{"name":"b","oid":3,"stale":true}],` +
	`"partial":{"name":"c","oid":4,"order":"id integer","through":["9"]}}`

func TestAStoredPositionKeepsItsMeaning(t *testing.T) {
	p, err := decodePosition([]byte(storedV1))
	if err != nil || string(p.encode()) != storedV1 || !p.follows(1) || p.follows(3) || p.follows(4) {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestOtherPositionsAreRefused(t *testing.T) {
	for stored, want := range map[string]string{
		`{"version":2,"lsn":"0/1"}`: "format 2",
		`{"version":1,"offset":7}`:  "not that of a postgres source",
		`7`:                         "not that of a postgres source",
	} {
		if _, err := decodePosition([]byte(stored)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", stored, err, want)
		}
	}
}

func FuzzPosition(f *testing.F) {
	f.Add([]byte(storedV1))
	f.Add([]byte(`{"version":1,"system":"7","lsn":1,"partial":{"oid":4,"order":"id integer"}}`))
	f.Fuzz(func(t *testing.T, stored []byte) {
		p, err := decodePosition(stored)
		if err != nil {
			return
		}
		c := &table{tableID: tableID{Name: "c", OID: 4}, Columns: []attribute{{Name: "id", Cast: "integer"}}, key: []int{0}}
		if p.reconcile([]string{"c"}, []*table{c}); p.Partial != nil && len(p.Partial.Through) != 1 {
			t.Fatalf("it would resume a copy after the key %q", p.Partial.Through)
		}
		if again, err := decodePosition(p.encode()); err != nil || !bytes.Equal(again.encode(), p.encode()) {
			t.Fatalf("%s came back as %s, %v", p.encode(), again.encode(), err)
		}
	})
}
