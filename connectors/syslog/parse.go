package syslog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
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
	// With best effort, a machine that fails still returns what it had found.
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
	format, parse := "rfc3164", p.parse3164
	if _, rest, _ := bytes.Cut(text, []byte(">")); bytes.HasPrefix(rest, []byte("1 ")) {
		format, parse = "rfc5424", p.parse5424
	}
	base, err := parse(text, now, &r)
	// A machine that fails may have taken 99 from 999.
	if base.Priority != nil && bytes.HasPrefix(text, fmt.Appendf(nil, "<%d>", *base.Priority)) {
		r.Facility, r.Severity = base.FacilityLevel(), base.SeverityShortLevel()
	}
	if !utf8.Valid(text) {
		r.RawBase64 = text
	}
	if err != nil {
		r.Error, r.Raw = "not "+format+": "+err.Error(), string(text)
		return r
	}
	r.Format, r.Host, r.App, r.ProcID, r.MsgID = format, base.Hostname, base.Appname, base.ProcID, base.MsgID
	if base.Timestamp != nil {
		r.Time = base.Timestamp.Format(time.RFC3339Nano)
	}
	return r
}

// parse5424 returns the header, and puts what follows it in r.
func (p *parser) parse5424(text []byte, _ time.Time, r *record) (syslog.Base, error) {
	parsed, err := p.rfc5424.Parse(text)
	// After an error the machine starts again at the next line, and may then succeed.
	err = cmp.Or(err, p.rfc5424.(interface{ Err() error }).Err())
	message, ok := parsed.(*rfc5424.SyslogMessage)
	if !ok {
		return syslog.Base{}, cmp.Or(err, errors.New("it ends too soon"))
	} else if err != nil {
		return message.Base, err
	}
	header := text
	if message.Message != nil {
		header, r.Message = text[:len(text)-len(*message.Message)], strings.TrimPrefix(*message.Message, "\ufeff")
	}
	if message.StructuredData != nil {
		if r.Data = *message.StructuredData; !holdsEveryParameter(r.Data, header) {
			r.Raw = string(text)
		}
	}
	return message.Base, nil
}

// holdsEveryParameter counts quotes, to notice a name that an element repeats.
// RFC 5424 allows that, and the machine keeps only the last value.
func holdsEveryParameter(data map[string]map[string]string, header []byte) bool {
	quotes := 0
	for _, parameters := range data {
		for _, value := range parameters {
			quotes += 2 + strings.Count(value, `"`)
		}
	}
	return quotes == bytes.Count(header, []byte(`"`))
}

// throughTime matches the priority and time of a message that is known to have them.
var throughTime = regexp.MustCompile(`^[^:]*[^ ]* *`)

// parse3164 returns the header, and puts what follows it in r. Anything may follow
// the time, so the machine guesses at host and tag, and on a wrong guess or a
// control character it drops text with no error. A guess therefore counts only if
// the text spells it out, and the message is all that is left.
func (p *parser) parse3164(text []byte, now time.Time, r *record) (syslog.Base, error) {
	parsed, _ := p.rfc3164.Parse(text) // Its errors ask for vendors' extensions.
	message, ok := parsed.(*rfc3164.SyslogMessage)
	if !ok {
		return syslog.Base{}, errNoHeader
	}
	base := message.Base
	if base.Timestamp == nil {
		return base, errNoHeader
	} else if base.Timestamp.Year() == 0 {
		base.Timestamp = new(withYear(*base.Timestamp, now.In(p.zone)))
	}
	r.Message = string(text[len(throughTime.Find(text)):])
	take := func(word string) bool {
		rest, found := strings.CutPrefix(r.Message, word)
		if found = found && (rest == "" || rest[0] == ' '); found {
			r.Message = strings.TrimPrefix(rest, " ")
		}
		return found
	}
	if base.Hostname != nil && take(*base.Hostname) {
		r.Message = strings.TrimLeft(r.Message, " ")
	} else {
		base.Hostname = nil
	}
	if base.Appname == nil || base.ProcID == nil || !take(*base.Appname+"["+*base.ProcID+"]:") {
		if base.ProcID = nil; base.Appname != nil && !take(*base.Appname+":") {
			base.Appname = nil
		}
	}
	return base, nil
}

var errNoHeader = errors.New("expecting a priority and a time, such as <13>Jan 31 09:00:00")
