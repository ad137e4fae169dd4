package syslog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/netip"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/leodido/go-syslog/v4"
	"github.com/leodido/go-syslog/v4/rfc3164"
	"github.com/leodido/go-syslog/v4/rfc5424"
)

// record is a message as the topic holds it.
type record struct {
	ReceivedAt time.Time                    `json:"received_at"`
	Peer       netip.Addr                   `json:"peer"`
	Format     string                       `json:"format,omitempty"`
	Facility   *string                      `json:"facility,omitempty"`
	Severity   *string                      `json:"severity,omitempty"`
	Time       string                       `json:"time,omitempty"`
	Host       *string                      `json:"host,omitempty"`
	App        *string                      `json:"app,omitempty"`
	ProcID     *string                      `json:"proc_id,omitempty"`
	MsgID      *string                      `json:"msg_id,omitempty"`
	Data       map[string]map[string]string `json:"structured_data,omitempty"`
	Message    string                       `json:"message,omitempty"`
	Error      string                       `json:"error,omitempty"`
	// The message is kept as it came whenever the fields above lose some of it.
	Raw       string `json:"raw,omitempty"`
	RawBase64 []byte `json:"raw_base64,omitempty"`
}

// parser turns messages into records, one at a time.
type parser struct {
	zone             *time.Location
	rfc3164, rfc5424 syslog.Machine
	encoded          bytes.Buffer
	encoder          *json.Encoder
}

func newParser(zone *time.Location) *parser {
	// Best effort only serves to get the priority of a message that fails.
	p := &parser{
		zone:    zone,
		rfc5424: rfc5424.NewMachine(rfc5424.WithBestEffort()),
		rfc3164: rfc3164.NewMachine(rfc3164.WithBestEffort(),
			rfc3164.WithRFC3339(), rfc3164.WithSecondFractions(), rfc3164.WithLenientDay(), rfc3164.WithEmbeddedNewlines()),
	}
	p.encoder = json.NewEncoder(&p.encoded)
	p.encoder.SetEscapeHTML(false)
	return p
}

func (p *parser) encode(a arrival) []byte {
	r := p.parse(a.text, a.at)
	r.ReceivedAt, r.Peer = a.at.UTC().Truncate(time.Microsecond), a.peer
	p.encoded.Reset()
	_ = p.encoder.Encode(&r) // Text and the present time always encode.
	return bytes.Clone(trimEnd(p.encoded.Bytes()))
}

func (p *parser) parse(text []byte, now time.Time) (r record) {
	format, machine := "rfc3164", p.rfc3164
	if _, rest, _ := bytes.Cut(text, []byte(">")); bytes.HasPrefix(rest, []byte("1 ")) {
		format, machine = "rfc5424", p.rfc5424
	}
	parsed, err := machine.Parse(text)
	// After an error a machine starts again at the next line, and may then succeed.
	err = cmp.Or(err, machine.(interface{ Err() error }).Err())
	switch old, _ := parsed.(*rfc3164.SyslogMessage); {
	case parsed == nil:
		err = cmp.Or(err, errors.New("it ends too soon"))
	case old != nil && old.Timestamp == nil:
		// The machine would ask for some vendor's extension instead.
		err = errors.New("expecting a time such as Jan 31 09:00:00 after the priority")
	}
	if parsed != nil {
		r.Facility, r.Severity = parsed.FacilityLevel(), parsed.SeverityShortLevel()
	}
	whole := err == nil && p.fill(&r, parsed, text, now)
	if err != nil {
		r.Error = "not " + format + ": " + err.Error()
	} else {
		r.Format = format
	}
	if !whole {
		r.Raw = string(text)
	}
	if !utf8.Valid(text) {
		r.RawBase64 = text
	}
	return r
}

// fill copies a message's fields, and reports whether they hold all of it.
func (p *parser) fill(r *record, parsed syslog.Message, text []byte, now time.Time) (whole bool) {
	var base syslog.Base
	switch parsed := parsed.(type) {
	case *rfc3164.SyslogMessage:
		if base = parsed.Base; base.Timestamp != nil && base.Timestamp.Year() == 0 {
			base.Timestamp = new(withYear(*base.Timestamp, now.In(p.zone)))
		}
	case *rfc5424.SyslogMessage:
		if base = parsed.Base; parsed.StructuredData != nil {
			r.Data = *parsed.StructuredData
		}
	}
	r.Host, r.App, r.ProcID, r.MsgID = base.Hostname, base.Appname, base.ProcID, base.MsgID
	if base.Timestamp != nil {
		r.Time = base.Timestamp.Format(time.RFC3339Nano)
	}
	if base.Message != nil {
		r.Message = *base.Message
	}
	header, ends := bytes.CutSuffix(text, []byte(r.Message))
	r.Message = strings.TrimPrefix(r.Message, "\ufeff")
	return ends && holdsEveryParameter(r.Data, header)
}

// holdsEveryParameter counts quotes, to notice a name that an element repeats.
// RFC 5424 allows that, and the parser keeps only the last value.
func holdsEveryParameter(data map[string]map[string]string, header []byte) bool {
	quotes := 0
	for _, parameters := range data {
		for _, value := range parameters {
			quotes += 2 + strings.Count(value, `"`)
		}
	}
	return data == nil || quotes == bytes.Count(header, []byte(`"`))
}
