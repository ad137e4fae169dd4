package console

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/plugins/sdk"
)

func values(page recordPage) (list []string) {
	for _, r := range page.Records {
		list = append(list, r.Value.Data)
	}
	return list
}

// Timestamps are out of order, and aborted stretches are longer than a page.
func TestPagingEitherWayShowsEachCommittedRecordOnce(t *testing.T) {
	const partitions = 3
	f, chance := newFixture(t, partitions), rand.New(rand.NewPCG(1, 2))
	producer := f.producer(kgo.TransactionalID("writer"))
	want := map[int32][]sdk.Offset{}
	for round := range 7 {
		records := make([]*kgo.Record, 40)
		for i := range records {
			records[i] = &kgo.Record{Partition: chance.Int32N(partitions), Timestamp: time.Now().Add(-time.Duration(chance.IntN(50)) * time.Second)}
		}
		commit := round%2 == 1
		f.check(producer.BeginTransaction())
		f.check(producer.ProduceSync(t.Context(), records...).FirstErr())
		f.check(producer.EndTransaction(t.Context(), kgo.TransactionEndTry(commit)))
		for _, r := range records {
			if commit {
				want[r.Partition] = append(want[r.Partition], sdk.Offset(r.Offset))
			}
		}
	}

	for _, limit := range []int{1, 7, maxPage} {
		var forward, backward []record
		for from := "earliest"; from != ""; {
			page := get[recordPage](f, fmt.Sprintf("/topics/t/records?limit=%d&from=%s", limit, from))
			forward, from = append(forward, page.Records...), page.Newer
		}
		for before := "latest"; before != ""; {
			page := get[recordPage](f, fmt.Sprintf("/topics/t/records?limit=%d&before=%s", limit, before))
			backward, before = append(page.Records, backward...), page.Older
		}
		for way, records := range map[string][]record{"forward": forward, "backward": backward} {
			got := map[int32][]sdk.Offset{}
			for _, r := range records {
				got[r.Partition] = append(got[r.Partition], r.Offset)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s by %d: got offsets %v; want %v", way, limit, got, want)
			}
		}
	}
}

func TestAPageStartsAtAnOffsetOrATime(t *testing.T) {
	f := newFixture(t, 2)
	began := time.Now().Add(-6 * time.Hour).UTC().Truncate(time.Second)
	for i := range 6 {
		f.produce(&kgo.Record{Partition: int32(i % 2), Value: fmt.Append(nil, i), Timestamp: began.Add(time.Duration(i) * time.Hour)})
	}
	for query, want := range map[string]string{
		"limit=2":                 "4 5",
		"partition=1&from=1":      "3 5",
		"partition=1&before=1":    "1",
		"partition=0&before=9000": "0 2 4",
		"from=0:2,1:1":            "3 4 5",
		"from=150m":               "4 5",
		"from=latest":             "",
		"from=" + began.Add(3*time.Hour).Format(time.RFC3339): "3 4 5",
	} {
		if got := values(get[recordPage](f, "/topics/t/records?"+query)); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %v; want %s", query, got, want)
		}
	}
}

func TestARecordIsCutInAPageAndWholeAlone(t *testing.T) {
	f, value := newFixture(t, 1), strings.Repeat("x", 10_000)
	f.produce(&kgo.Record{Value: []byte(value), Headers: make([]kgo.RecordHeader, 20)})
	listed := get[recordPage](f, "/topics/t/records").Records[0]
	if *listed.Value != (payload{Data: value[:4096], Size: 10_000, Shown: 4096}) || len(listed.Headers) != 16 || listed.HeaderCount != 20 {
		t.Errorf("a page has %d bytes of %d, and %d headers of %d", listed.Value.Shown, listed.Value.Size, len(listed.Headers), listed.HeaderCount)
	}
	if whole := get[record](f, "/topics/t/records/0/0"); whole.Value.Data != value || len(whole.Headers) != 20 || whole.Key != nil {
		t.Errorf("alone it has %d bytes, %d headers and the key %v", whole.Value.Shown, len(whole.Headers), whole.Key)
	}
}

func TestAPayloadIsWholeCharactersOrHex(t *testing.T) {
	for data, want := range map[string]payload{
		"":             {},
		"abcd":         {Data: "abcd", Size: 4, Shown: 4},
		"ab€":          {Data: "ab", Size: 5, Shown: 2},
		"abcd\xff":     {Data: "61626364", Binary: true, Size: 5, Shown: 4},
		"\xed\xa0\x80": {Data: "eda080", Binary: true, Size: 3, Shown: 3},
	} {
		if got := newPayload([]byte(data), 4); *got != want {
			t.Errorf("%q: got %+v; want %+v", data, *got, want)
		}
	}
}
