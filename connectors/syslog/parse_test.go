package syslog

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func arriving(text string) arrival {
	return arrival{frame: frame{text: []byte(text)}, peer: netip.MustParseAddr("::1"), at: time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)}
}

const (
	userNotice = `"facility":"user","severity":"notice",`
	february   = `"format":"rfc3164",` + userNotice + `"time":"2026-02-03T04:05:06Z",`
)

var messages = map[string]string{
	`<165>1 2026-02-03T04:05:06.789+01:00 web-1 shop 42 PAID [cart@1 id="a\"7\]" n="2"][empty] ` + "\ufeffpaid <3\n€": `"format":"rfc5424","facility":"local4",` +
		`"severity":"notice","time":"2026-02-03T04:05:06.789+01:00","host":"web-1","app":"shop","proc_id":"42","msg_id":"PAID",` +
		`"structured_data":{"cart@1":{"id":"a\"7]","n":"2"},"empty":{}},"message":"paid <3\n€"`,
	`<0>1 - - - - - -`: `"format":"rfc5424","facility":"kern","severity":"emerg"`,
	`<38>Feb  3 04:05:06 web-1 sshd[7]: Accepted key: a [b]`: `"format":"rfc3164","facility":"auth","severity":"info","time":"2026-02-03T04:05:06Z",` +
		`"host":"web-1","app":"sshd","proc_id":"7","message":"Accepted key: a [b]"`,
	"<13>Feb 03 04:05:06.250 cron: a\nb":           `"format":"rfc3164",` + userNotice + `"time":"2026-02-03T04:05:06.25Z","app":"cron","message":"a\nb"`,
	`<13>2020-02-03T04:05:06-05:00 h no tag in it`: `"format":"rfc3164",` + userNotice + `"time":"2020-02-03T04:05:06-05:00","host":"h","message":"no tag in it"`,

	// The library alone drops part of each of these, or finds a tag that is not there.
	"<13>Feb  3 04:05:06 h a: \x1b[31mred": february + `"host":"h","app":"a","message":"\u001b[31mred"`,
	"<13>Feb  3 04:05:06 h a: bell\a rung": february + `"host":"h","app":"a","message":"bell\u0007 rung"`,
	"<13>Feb  3 04:05:06 h foo[bar] baz":   february + `"host":"h","message":"foo[bar] baz"`,
	"<13>Feb  3 04:05:06 fe80::1 a: b":     february + `"message":"fe80::1 a: b"`,
	"<13>Feb  3 04:05:06 h  a[1]:":         february + `"host":"h","app":"a","proc_id":"1"`,
	"<999>Feb  3 04:05:06 h":               `"error":"not rfc3164: expecting a priority and a time, such as <13>Jan 31 09:00:00","raw":"<999>Feb  3 04:05:06 h"`,

	// The fields cannot hold all of these.
	`<13>1 - - - - - [o ip="a" ip="b"]`: `"format":"rfc5424",` + userNotice + `"structured_data":{"o":{"ip":"b"}},"raw":"<13>1 - - - - - [o ip=\"a\" ip=\"b\"]"`,
	"<13>1 - - - - - - \xe9":            `"format":"rfc5424",` + userNotice + `"message":"\ufffd","raw_base64":"PDEzPjEgLSAtIC0gLSAtIC0g6Q=="`,

	`hello`:     `"error":"not rfc3164: expecting a priority and a time, such as <13>Jan 31 09:00:00","raw":"hello"`,
	`<13>hello`: userNotice + `"error":"not rfc3164: expecting a priority and a time, such as <13>Jan 31 09:00:00","raw":"<13>hello"`,
	"<13>1 x\n<13>1 - - - - - - y": userNotice + `"error":"not rfc5424: expecting a RFC3339MICRO timestamp or a nil value [col 6]",` +
		`"raw":"<13>1 x\n<13>1 - - - - - - y"`,
}

func TestMessagesBecomeRecords(t *testing.T) {
	p := newParser(time.UTC)
	for message, fields := range messages {
		if got, want := string(p.encode(arriving(message))), `{"received_at":"2026-03-01T00:00:00Z","peer":"::1",`+fields+"}"; got != want {
			t.Errorf("%q gives\n%s; want\n%s", message, got, want)
		}
	}
}

func TestATimeWithNoYearGetsTheLikeliest(t *testing.T) {
	for _, test := range []struct{ stamp, zone, arrives, want string }{
		{"Dec 31 23:59:58", "UTC", "2027-01-01T00:00:01Z", "2026-12-31T23:59:58Z"},
		{"Jan  1 00:00:02", "UTC", "2026-12-31T23:59:59Z", "2027-01-01T00:00:02Z"},
		{"Jan  1 08:00:00", "Asia/Tokyo", "2026-12-31T23:00:01Z", "2027-01-01T08:00:00+09:00"},
		{"Jun  1 12:00:00", "UTC", "2027-03-01T00:00:00Z", "2026-06-01T12:00:00Z"},
		{"Feb 29 12:00:00", "UTC", "2029-01-10T00:00:00Z", "2028-02-29T12:00:00Z"},
		{"Feb 29 12:00:00", "UTC", "2029-03-01T00:00:00Z", "2028-02-29T12:00:00Z"},
		{"Oct 25 02:30:00", "Europe/Berlin", "2026-10-25T00:30:01Z", "2026-10-25T02:30:00+02:00"},
		{"Oct 25 02:30:00", "Europe/Berlin", "2026-10-25T01:30:01Z", "2026-10-25T02:30:00+01:00"},
	} {
		zone, err := time.LoadLocation(test.zone)
		check(t, err)
		now, err := time.Parse(time.RFC3339, test.arrives)
		check(t, err)
		if got := newParser(zone).parse([]byte("<13>"+test.stamp+" host app: hello"), now); got.Time != test.want {
			t.Errorf("%s in %s, arriving at %s, is %q %s; want %s", test.stamp, test.zone, test.arrives, got.Time, got.Error, test.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for message := range messages {
		f.Add(message)
	}
	p := newParser(time.UTC)
	f.Fuzz(func(t *testing.T, message string) {
		encoded := p.encode(arriving(message))
		var got record
		if err := json.Unmarshal(encoded, &got); err != nil || !utf8.Valid(encoded) {
			t.Fatalf("%q is not JSON: %v", encoded, err)
		}
		if fresh := newParser(time.UTC).encode(arriving(message)); !bytes.Equal(fresh, encoded) {
			t.Fatalf("earlier messages have turned %s into %s", fresh, encoded)
		}
		if got.Raw == message || string(got.RawBase64) == message {
			return
		}
		if got.Format == "" || !strings.HasSuffix(message, got.Message) {
			t.Fatalf("%s is neither parsed nor raw", encoded)
		}
		// No word goes missing, but for the few that a time has.
		for word := range strings.FieldsFuncSeq(message, func(r rune) bool { return r < 'a' || r > 'z' }) {
			if len(word) > 2 && !bytes.Contains(encoded, []byte(word)) {
				t.Fatalf("%s has lost %q", encoded, word)
			}
		}
	})
}
