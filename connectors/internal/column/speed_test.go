package column

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// A layout makes a record out of the members of a click event.
type layout func(random *rand.Rand, members []string) string

func compact(_ *rand.Rand, members []string) string { return "{" + strings.Join(members, ",") + "}" }

func shuffled(random *rand.Rand, members []string) string {
	random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.ReplaceAll(strings.Join(members, ", "), `":`, `": `) + "}"
}

func nested(random *rand.Rand, members []string) string {
	items := strings.Repeat(`,{"sku":"a","price":1.5}`, random.IntN(4))
	return fmt.Sprintf(`{"head":%s,"body":%s,"items":[%s]}`, compact(nil, members[:5]), compact(nil, members[5:]), strings.TrimPrefix(items, ","))
}

// sparse gives each record ten of a number of columns.
func sparse(columns int) layout {
	return func(random *rand.Rand, _ []string) string {
		var members []string
		for _, column := range random.Perm(columns)[:10] {
			members = append(members, fmt.Sprintf(`"column%03d":%d`, column, random.IntN(1000)))
		}
		return compact(nil, members)
	}
}

func events(count int, arrange layout) []string {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(1+random.IntN(len(choices)))] }
	records := make([]string, count)
	for i := range records {
		user := uint64(i/10 + random.IntN(5000))
		records[i] = arrange(random, []string{
			fmt.Sprintf(`"id":%d`, 1<<53+i),
			fmt.Sprintf(`"ts":%q`, time.UnixMilli(1.7e12+21*int64(i)).UTC().Format("2006-01-02T15:04:05.000Z")),
			fmt.Sprintf(`"user_id":%d`, user*7919),
			fmt.Sprintf(`"session":"%016x-%016x"`, user*0x9e3779b97f4a7c15, user*0xbf58476d1ce4e5b9),
			`"event":` + pick(`"view"`, `"click"`, `"scroll"`, `"purchase"`),
			fmt.Sprintf(`"url":"/%s/%d"`, pick("shoes", "books", "café", `\"toys\"`), random.IntN(1<<random.IntN(17))),
			`"referrer":` + pick(`"https://search.example/"`, "null", `"https://news.example/"`),
			`"country":` + pick(`"US"`, `"IN"`, `"BR"`, `"DE"`, `"JP"`),
			`"user_agent":` + pick(`"Mozilla/5.0 (Win64) Chrome/126"`, `"Mozilla/5.0 (iPhone) Safari/127"`),
			`"status":` + pick("200", "200", "404"),
			fmt.Sprintf(`"latency_ms":%.2f`, 50*random.ExpFloat64()),
			`"is_bot":` + pick("false", "false", "true"),
		})
	}
	return records
}

func toBytes(records []string) [][]byte {
	all := make([][]byte, len(records))
	for i, record := range records {
		all[i] = []byte(record)
	}
	return all
}

func TestRecordsAllocateNothing(t *testing.T) {
	odd := `{"d":"12.5","b":"AQID","m":{"k":1e3},"f":0.30000000000000004,"j":[1],"none":null,"Mixed":[1,"x"],"MIXED":1,"":2}`
	for name, records := range map[string][]string{
		"compact": events(500, compact), "shuffled": events(500, shuffled), "nested": events(500, nested),
		"sparse": events(500, sparse(20)), "declared and rescued": {odd, odd, odd, "[]"},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, Config{
				Metadata:        true,
				PartitionFields: []sdk.FieldPath{{"country"}},
				Declared:        schemaOf(t, "d: decimal(30,2), b: binary, m: map<string,int32>, j: json"),
			})
			b, input, timeField := tb.file(), toBytes(records), sdk.FieldPath{"ts"}
			from := Origin{Partition: sdk.Partition{Topic: "clicks"}, Timestamp: time.Unix(1, 0), Key: []byte("k")}
			pass := func() {
				for _, record := range input {
					must(t, tb.record.Parse(record))
					tb.record.Lookup(timeField).Time()
					_, err := b.Append(&tb.record, from)
					must(t, err)
				}
			}
			// Buffers grow during the first row group, and the next reuses them.
			for range 8 {
				pass()
			}
			must(t, b.seal())
			if allocations := testing.AllocsPerRun(5, pass); allocations > 0 {
				t.Errorf("%v allocations for %d records", allocations, len(input))
			}
		})
	}
}

func BenchmarkParse(b *testing.B) {
	records := toBytes(events(10_000, compact))
	var record Record
	for i := 0; b.Loop(); i++ {
		must(b, record.Parse(records[i%len(records)]))
	}
}

// BenchmarkConvert takes one record from JSON to a snappy file in each step.
func BenchmarkConvert(b *testing.B) {
	for _, bench := range []struct {
		name    string
		arrange layout
	}{{"compact", compact}, {"shuffled", shuffled}, {"nested", nested}, {"10of100", sparse(100)}, {"10of1000", sparse(1000)}} {
		b.Run(bench.name, func(b *testing.B) {
			records, tb := toBytes(events(maxGroupRows, bench.arrange)), newTable(b, Config{})
			file := tb.file()
			b.ReportAllocs()
			b.ResetTimer()
			for i := range b.N {
				if err := tb.record.Parse(records[i%len(records)]); err != nil {
					b.Fatal(err)
				}
				if _, err := file.Append(&tb.record, Origin{}); err != nil {
					b.Fatal(err)
				}
			}
			_, err := file.WriteTo(io.Discard)
			must(b, err)
		})
	}
}
