//go:build integration

package clients

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// TestAnswersAreKafkas plays each script to Apache Kafka and to Logchute, and
// compares the answers field by field. testdata/README.md describes the scripts.
func TestAnswersAreKafkas(t *testing.T) {
	scripts, err := filepath.Glob("testdata/*.txt")
	if len(scripts) == 0 {
		t.Fatal("no scripts in testdata:", err)
	}
	page, err := os.ReadFile("../../docs/compatibility.md")
	check(t, err)
	documented := strings.Join(strings.Fields(string(page)), " ")

	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txt"), func(t *testing.T) {
			t.Parallel()
			prefix := "diff-" + rand.Text()[:8] + "-"
			kafka := newSide(t, "Kafka", kafkaVariable(t, "KAFKA_BROKERS"), prefix)
			logchute := newSide(t, "Logchute", startBrokers(t, 1, nil)[0].Addr(), prefix)
			newest := logchute.newestVersions()
			for _, s := range readScript(t, script) {
				if s.version < 0 {
					s.version = newest[s.key]
				}
				if got := differences(kafka.play(s), logchute.play(s)); !slices.Equal(got, s.differs) {
					t.Errorf("%s\nKafka -> Logchute:\n  %s\nwant:\n  %s", s, strings.Join(got, "\n  "), strings.Join(s.differs, "\n  "))
				}
				if len(s.differs) > 0 && (s.because == "" || !strings.Contains(documented, s.because)) {
					t.Errorf("%s\ndocs/compatibility.md does not give the reason %q", s, s.because)
				}
			}
		})
	}
}

// differences compares two answers. An element that only one has takes one line.
func differences(kafka, logchute answer) (lines []string) {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(kafka)), maps.Keys(logchute))
	slices.Sort(paths)
	var lone []string
	for _, path := range slices.Compact(paths) {
		k, l := kafka.at(path), logchute.at(path)
		if k == l || slices.ContainsFunc(lone, func(element string) bool { return strings.HasPrefix(path, element+".") }) {
			continue
		}
		lines, lone = append(lines, fmt.Sprintf("%s: %s -> %s", path, k, l)), append(lone, path)
	}
	return lines
}

// side is one of the two brokers, on a connection that sends exactly what it is given.
type side struct {
	t             *testing.T
	name, address string
	conn          net.Conn
	names         *names
}

func newSide(t *testing.T, name, address, prefix string) *side {
	s := &side{t: t, name: name, address: address, names: newNames(prefix)}
	t.Cleanup(s.hangUp)
	return s
}

func (s *side) hangUp() {
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}

// passing matches the errors that only mean "not yet".
var passing = regexp.MustCompile(`=(NOT_LEADER_\w+|NOT_COORDINATOR|COORDINATOR_LOAD_IN_PROGRESS|COORDINATOR_NOT_AVAILABLE|CONCURRENT_TRANSACTIONS)\n`)

func (s *side) play(step step) (got answer) {
	s.t.Helper()
	req, err := step.request(s.names)
	if err != nil {
		s.t.Fatalf("%s\nfor %s: %v", step, s.name, err)
	}
	eventually(s.t, func() error {
		got = s.names.flatten(s.call(req))
		text := got.String()
		if passing.MatchString(text) || slices.ContainsFunc(step.until, func(want string) bool { return !strings.Contains(text, want+"\n") }) {
			return fmt.Errorf("%s\n%s still answers:\n%s", step, s.name, text)
		}
		return nil
	})
	return got
}

// call returns nil if the broker closes the connection.
func (s *side) call(req kmsg.Request) kmsg.Response {
	s.t.Helper()
	var err error
	if s.conn == nil {
		s.conn, err = net.Dial("tcp", s.address)
		check(s.t, err)
	}
	check(s.t, s.conn.SetDeadline(time.Now().Add(patience)))
	_, err = s.conn.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("differential")).AppendRequest(nil, req, 0))
	check(s.t, err)

	var size uint32
	if err := binary.Read(s.conn, binary.BigEndian, &size); os.IsTimeout(err) {
		s.t.Fatalf("%s does not answer %T", s.name, req)
	} else if err != nil {
		s.hangUp()
		return nil
	}
	frame := make([]byte, size)
	_, err = io.ReadFull(s.conn, frame)
	check(s.t, err)
	resp, header := req.ResponseKind(), 4
	if resp.IsFlexible() && kmsg.Key(resp.Key()) != kmsg.ApiVersions {
		header++
	}
	check(s.t, resp.ReadFrom(frame[header:]))
	return resp
}

func (s *side) newestVersions() map[kmsg.Key]int16 {
	newest := map[kmsg.Key]int16{}
	for _, api := range s.call(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		newest[kmsg.Key(api.ApiKey)] = api.MaxVersion
	}
	return newest
}
