package sql

import (
	"math"
	"reflect"
	"strings"
	"testing"
)

const storedV1 = `{"version":1,"floor":{"time":0,"id":3,"nth":1},"mark":{"top":{"time":0,"id":9,"nth":9223372036854775807},"time":5},"runs":"AAoCBAIAAAQCAAIA"}`

func TestAStoredPositionKeepsItsMeaning(t *testing.T) {
	p, err := decodePosition([]byte(storedV1))
	if err != nil || string(p.encode()) != storedV1 {
		t.Fatalf("got %s, %v", p.encode(), err)
	}
	for id, want := range []bool{3: true, 4: false, 5: true, 6: true, 7: true, 8: false, 9: true, 10: false} {
		if id >= 3 && p.has(cursor{ID: int64(id), Nth: 1}, 0) != want {
			t.Errorf("that it has row %d is not %t", id, want)
		}
	}
}

func TestOtherPositionsAreRefused(t *testing.T) {
	for stored, want := range map[string]string{
		`{"version":2,"floor":7}`:                       "format 2",
		`{"version":1,"offset":7}`:                      "not that of a sql source",
		`{"version":1,"floor":{"nth":1},"runs":"AAo="}`: "not that of a sql source",
	} {
		if _, err := decodePosition([]byte(stored)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", stored, err, want)
		}
	}
}

func FuzzPosition(f *testing.F) {
	f.Add([]byte(storedV1), int64(0), int64(8), uint64(0))
	f.Add([]byte(storedV1), int64(math.MaxInt64), int64(math.MinInt64), uint64(math.MaxUint64))
	f.Fuzz(func(t *testing.T, stored []byte, time, id int64, digest uint64) {
		p, err := decodePosition(stored)
		if err != nil {
			return
		}
		c := cursor{time, id, 1}
		p.remember(c, digest)
		if again, err := decodePosition(p.encode()); err != nil || !reflect.DeepEqual(again, p) || !again.has(c, digest) {
			t.Fatalf("%+v came back as %+v, %v", p, again, err)
		}
	})
}
