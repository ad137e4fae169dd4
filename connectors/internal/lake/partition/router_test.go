package partition

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/connectors/internal/column"
)

// testRouter keeps the warnings of its router.
type testRouter struct {
	*Router
	t        rapid.TB
	record   column.Record
	warnings []string
}

func newTestRouter(t rapid.TB, option string) *testRouter {
	var config Config
	if err := json.Unmarshal([]byte(option), &config); err != nil {
		t.Fatal(err)
	}
	scheme, err := NewScheme(config)
	if err != nil {
		t.Fatal(err)
	}
	r := &testRouter{t: t}
	r.Router = scheme.NewRouter(func(cause, fix string) { r.warnings = append(r.warnings, cause+": "+fix) })
	return r
}

func (r *testRouter) route(data []byte) []byte {
	if err := r.record.Parse(data); err != nil {
		r.t.Fatal(err)
	}
	return r.Folder(&r.record, time.Date(2026, 12, 31, 23, 30, 0, 0, time.UTC))
}

func TestTimeNamesTheFolder(t *testing.T) {
	const hourly = `{"time": "t", "by": "hour"}`
	for _, test := range []struct{ option, value, want string }{
		{`{}`, `1`, ""},
		{`{"by": "hour"}`, `1`, "dt=2026-12-31/hour=23/"},
		{`{"by": "month", "zone": "Europe/Berlin"}`, `1`, "month=2027-01/"},
		{`{"time": "t"}`, `"2026-01-01T09:30:00Z"`, "dt=2026-01-01/"},
		{hourly, `"2026-01-01T00:30:00.123456789+01:00"`, "dt=2025-12-31/hour=23/"},
		{hourly, `"2026-01-01 09:30:00-0230"`, "dt=2026-01-01/hour=12/"},
		{hourly, `"2026-01-01 09:30:00+02"`, "dt=2026-01-01/hour=07/"},
		{hourly, `"2016-12-31T23:59:60Z"`, "dt=2016-12-31/hour=23/"},
		{hourly, `"2024-02-29"`, "dt=2024-02-29/hour=00/"},
		{`{"time": "t", "by": "hour", "zone": "Asia/Kolkata"}`, `"2026-01-01T09:30:00Z"`, "dt=2026-01-01/hour=15/"},
		{`{"time": "t", "by": "hour", "zone": "Asia/Kolkata"}`, `"2026-01-01T09:30:00"`, "dt=2026-01-01/hour=09/"},
		{`{"time": "t", "unit": "s"}`, `1700000000`, "dt=2023-11-14/"},
		{`{"time": "t", "unit": "s"}`, `"1700000000"`, "dt=2023-11-14/"},
		{`{"time": "t", "unit": "s"}`, `1.7e9`, "dt=2023-11-14/"},
		{`{"time": "t", "unit": "ms"}`, `-1`, "dt=1969-12-31/"},
		{`{"time": "t", "unit": "us"}`, `1700000000000000`, "dt=2023-11-14/"},
		{`{"time": "t", "unit": "ms"}`, `"2026-01-01T09:30:00Z"`, "dt=2026-01-01/"},
	} {
		r := newTestRouter(t, test.option)
		if got := r.route([]byte(`{"t": ` + test.value + `}`)); string(got) != test.want || r.warnings != nil {
			t.Errorf("%s with %s is in %q, with warnings %q; want %q", test.value, test.option, got, r.warnings, test.want)
		}
	}
}

func TestAnUnreadableTimeGoesToTheDefaultPartitionWithOneWarning(t *testing.T) {
	for _, test := range []struct {
		unit, fix string
		values    []string
	}{
		{"", "names the right field", []string{`null`}},
		{"", "set partition.unit", []string{`1700000000`, `1.5`, `"17"`}},
		{"s", "check partition.unit", []string{`1700000000000`, `1e400`, `-99999999999999999999`, `"0000-01-01"`, `"9999-12-31T23:00:00-02:00"`}},
		{"s", "send a time", []string{
			`""`, `"soon"`, `true`, `[1]`, `{}`, `"2026-02-30"`, `"2026-00-01"`, `"2026-01-01T24:00:00Z"`,
			`"2026-01-01T09:30"`, `"2026-01-01T09:30:00."`, `"2026-01-01T09:30:00+1"`, `"2026-01-01T09:30:00 UTC"`,
		}},
	} {
		r := newTestRouter(t, fmt.Sprintf(`{"time": "t", "by": "hour", "unit": %q}`, test.unit))
		for _, value := range test.values {
			r.route([]byte(`{"t": "2026-01-01"}`))
			if got := r.route([]byte(`{"t": ` + value + `}`)); string(got) != "dt="+Default+"/hour="+Default+"/" {
				t.Errorf("%s is in %q", value, got)
			}
		}
		if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], test.fix) {
			t.Errorf("%s gave the warnings %q; want one with %q", test.values, r.warnings, test.fix)
		}
	}
}

func TestFoldersAgreeWithTheTimePackage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"}).Draw(t, "zone")
		r := newTestRouter(t, fmt.Sprintf(`{"time": "t", "by": "hour", "zone": %q}`, name))
		instant := time.Unix(rapid.Int64Range(-3e9, 5e9).Draw(t, "second"), rapid.Int64Range(0, 999999999).Draw(t, "nanosecond"))
		written := time.FixedZone("", 60*rapid.IntRange(-14*60, 14*60).Draw(t, "offset"))
		for range 10 {
			instant = instant.Add(17 * time.Minute)
			got := r.route(fmt.Appendf(nil, `{"t": %q}`, instant.In(written).Format(time.RFC3339Nano)))
			local := instant.In(r.scheme.zone)
			if want := fmt.Sprintf("dt=%s/hour=%02d/", local.Format(time.DateOnly), local.Hour()); string(got) != want {
				t.Fatalf("%v is in %q; want %q", instant, got, want)
			}
		}
	})
}

func TestAnyValueNamesOneShortFolderThatReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := []string{"a", "b", "c", "d", "e", "f", "g", strings.Repeat("h", maxName)}[rapid.IntRange(0, maxFields-1).Draw(t, "first"):]
		value := strings.Repeat(rapid.String().Draw(t, "value"), rapid.IntRange(1, 40).Draw(t, "repeats"))
		record := map[string]string{}
		for _, name := range names {
			record[name] = value
		}
		option, _ := json.Marshal(map[string]any{"fields": names})
		data, _ := json.Marshal(record)
		folder := string(newTestRouter(t, string(option)).route(data))
		parts := strings.Split(folder, "/")
		if len(parts) != len(names)+1 || len(folder) > maxFieldsPath+maxFields {
			t.Fatalf("%q is in %q", value, folder)
		}
		for i, name := range names {
			got, err := url.PathUnescape(strings.TrimPrefix(parts[i], name+"="))
			mayBeDefault := value == "" || len(value) > 10
			if err != nil || len(parts[i]) > maxComponent || got != value && (got != Default || !mayBeDefault) {
				t.Fatalf("%q is in %q", value, folder)
			}
		}
	})
}

func TestValuesAreEscapedAsHiveDoesAndTheirTypesKept(t *testing.T) {
	r := newTestRouter(t, `{"fields": ["s", "n", "o.b", "none"]}`)
	for record, want := range map[string][3]string{
		`{"s": "a/b=c:d%e #\u0000é{}", "n": -7, "o": {"b": true}}`: {"a%2Fb%3Dc%3Ad%25e %23%00é%7B}", "-7", "true"},
		`{"s": 18446744073709551615, "n": 1.50, "o": 1}`:           {"18446744073709551615", "1.50"},
	} {
		folder := fmt.Sprintf("s=%s/n=%s/b=%s/none=%s/", want[0], want[1], cmp.Or(want[2], Default), Default)
		if got := r.route([]byte(record)); string(got) != folder {
			t.Errorf("%s is in %q; want %q", record, got, folder)
		}
	}
	want := map[string][]string{"s": {"string"}, "n": {"double", "int64"}, "b": {"boolean"}}
	if got := r.Types(); !reflect.DeepEqual(got, want) {
		t.Errorf("Types = %v; want %v", got, want)
	}
}

func TestFindingAFolderDoesNotAllocate(t *testing.T) {
	r := newTestRouter(t, `{"time": "t", "by": "hour", "zone": "Europe/Berlin", "unit": "s", "fields": ["a.b", "n"]}`)
	records := [][]byte{
		[]byte(`{"t": "2026-01-01T09:30:00+05:30", "a": {"b": "x/\n"}, "n": 1}`),
		[]byte(`{"t": 1700000000.25, "a": {"b": ""}, "n": 2.5}`),
		[]byte(`{"t": 1800000000}`),
		[]byte(`{"t": "2026-99"}`),
	}
	if allocations := testing.AllocsPerRun(100, func() {
		for _, record := range records {
			r.route(record)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations a round", allocations)
	}
}
