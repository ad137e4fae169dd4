package http

import (
	"encoding/binary"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/logchute/logchute/internal/recall"
	"github.com/logchute/logchute/plugins/sdk"
)

var (
	_ recall.Keeper = (*source)(nil)
	_ recall.Reader = (*server)(nil)
)

func remembering(o *options) { o.IdempotencyWindow = time.Hour }

func TestARepeatedKeyStoresNothing(t *testing.T) {
	r := newRig(t, remembering)
	for i, step := range []struct {
		key, body string
		status    int
		replayed  string
		stored    []string
	}{
		{"a", "[1,2]", http.StatusOK, "", []string{"1", "2"}},
		{"a", "1\n2\n", http.StatusOK, "true", nil},
		{"a", "[1,3]", http.StatusUnprocessableEntity, "", nil},
		{"b", "{", http.StatusBadRequest, "", nil},
		{"b", "[1,2]", http.StatusOK, "", []string{"1", "2"}},
		{"", "[1,2]", http.StatusOK, "", []string{"1", "2"}},
		{"", "[1,2]", http.StatusOK, "", []string{"1", "2"}},
	} {
		got, stored := r.post(text(step.body), "Idempotency-Key", step.key)
		if got.status != step.status || got.header.Get("Idempotent-Replayed") != step.replayed || !slices.Equal(stored, step.stored) ||
			got.status == http.StatusOK && got.Records != 2 {
			t.Errorf("request %d got %+v, and stored %q", i, got, stored)
		}
	}
	r.wantAllRoomFree()
}

func TestARepeatIsNotConfirmedBeforeItsOriginal(t *testing.T) {
	r := newRig(t, remembering)
	first := r.begin(text("1"), "Idempotency-Key", "a")
	r.read()
	second := r.begin(text("1"), "Idempotency-Key", "a")
	if batch := r.read(); len(batch.Records) != 0 {
		t.Errorf("the repeat has %d records", len(batch.Records))
	}
	r.shut()
	(<-first).want(t, http.StatusServiceUnavailable, "not confirmed")
	(<-second).want(t, http.StatusServiceUnavailable, "not confirmed")

	next, err := r.durable.open(time.Hour)
	if check(t, err); len(next.serials) != 0 {
		t.Error("the next reader knows a key whose records never were durable")
	}
}

func TestAKeyLastsForTheWindowOrUntilTheRingComesRound(t *testing.T) {
	numbered := func(n int) *fingerprint {
		var request fingerprint
		binary.BigEndian.PutUint64(request.Key[:], uint64(n))
		return &request
	}
	var log durablePages
	k, start := &keys{}, time.UnixMilli(1e12)
	restart := func() {
		log.add(k.takeChanges())
		var err error
		k, err = log.open(time.Hour)
		check(t, err)
	}
	want := func(n int, after time.Duration, want verdict) {
		t.Helper()
		if got := k.judge(numbered(n), start.Add(after)); got != want {
			t.Fatalf("key %d after %s has the verdict %d; want %d", n, after, got, want)
		}
	}
	restart()
	want(0, 0, fresh)
	restart()
	want(0, time.Hour-time.Millisecond, repeated)
	want(0, time.Hour, fresh)
	for n := 1; n < maxKeys; n++ {
		want(n, time.Hour, fresh)
	}
	want(0, time.Hour, repeated) // Only its first entry has been overwritten.
	restart()
	want(0, time.Hour, repeated)
	want(maxKeys, time.Hour, fresh)
	restart()
	want(1, time.Hour, repeated)
	want(0, time.Hour, fresh)
	if len(log.pages) != maxKeys/pageKeys || len(k.serials) != maxKeys {
		t.Errorf("there are %d pages and %d keys", len(log.pages), len(k.serials))
	}
}

func TestAPageOfANewerReleaseIsRefused(t *testing.T) {
	log := durablePages{pages: map[string][]byte{pagePrefix + "0": append([]byte{pageVersion + 1}, make([]byte, 1000)...)}}
	if _, err := log.open(time.Hour); !sdk.IsPermanent(err) {
		t.Errorf("got %v", err)
	}
}
