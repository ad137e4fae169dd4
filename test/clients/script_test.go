//go:build integration

package clients

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v4"
)

// step is one request of a script.
type step struct {
	where, line string
	key         kmsg.Key
	version     int16 // or -1 for Logchute's newest
	fields      string
	until       []string
	differs     []string
	because     string
}

func (s step) String() string { return s.where + ": " + s.line }

var requestLine = regexp.MustCompile(`^(\w+)(?: v(\d+))? (\{.*\})$`)

func readScript(t *testing.T, path string) (steps []step) {
	text, err := os.ReadFile(path)
	check(t, err)
	keys := map[string]kmsg.Key{}
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		keys[key.Name()] = key
	}
	for i, line := range strings.Split(string(text), "\n") {
		where := fmt.Sprintf("%s:%d", path, i+1)
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		key, isAPI := keys[word]
		switch match := requestLine.FindStringSubmatch(line); {
		case word == "" || word == "#":
		case isAPI && match != nil:
			version, err := strconv.Atoi(match[2])
			if err != nil {
				version = -1
			}
			steps = append(steps, step{where: where, line: line, key: key, version: int16(version), fields: match[3]})
		case word == "until":
			steps[len(steps)-1].until = append(steps[len(steps)-1].until, rest)
		case word == "differs":
			steps[len(steps)-1].differs = append(steps[len(steps)-1].differs, rest)
		case word == "because":
			steps[len(steps)-1].because = rest
		default:
			t.Fatalf("%s: cannot read %q", where, line)
		}
	}
	return steps
}

func (s step) request(n *names) (kmsg.Request, error) {
	var fields any
	if err := yaml.Unmarshal([]byte(n.expand(s.fields)), &fields); err != nil {
		return nil, err
	}
	req := s.key.Request()
	err := fill(reflect.ValueOf(req).Elem(), fields)
	req.SetVersion(s.version)
	return req, err
}

// fill sets a value from YAML. A field that is left out has the protocol's default.
func fill(v reflect.Value, from any) error {
	if from == nil {
		v.SetZero()
		return nil
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch from := from.(type) {
	case []any:
		v.Set(reflect.MakeSlice(v.Type(), len(from), len(from)))
		for i, element := range from {
			if err := fill(v.Index(i), element); err != nil {
				return err
			}
		}
	case map[string]any:
		if v.Kind() == reflect.Slice {
			batch, err := buildBatch(from)
			v.SetBytes(batch)
			return err
		}
		if d, ok := reflect.TypeAssert[interface{ Default() }](v.Addr()); ok {
			d.Default()
		}
		return fillFields(v, from)
	default:
		return fillScalar(v, fmt.Sprint(from))
	}
	return nil
}

func fillFields(v reflect.Value, from map[string]any) error {
	for name, value := range from {
		field := v.FieldByName(name)
		if !field.IsValid() {
			return fmt.Errorf("%s has no field %s", v.Type(), name)
		}
		if err := fill(field, value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func fillScalar(v reflect.Value, text string) error {
	if strings.HasPrefix(text, "$") {
		return fmt.Errorf("no answer has given %s", text)
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(text == "true")
	case reflect.Slice:
		v.SetBytes([]byte(text))
	case reflect.Array:
		_, err := hex.Decode(v.Bytes(), []byte(strings.TrimPrefix(text, "id-")))
		return err
	default:
		number, err := strconv.ParseInt(text, 10, 64)
		v.SetInt(number)
		return err
	}
	return nil
}

// buildBatch makes a record of each value, a millisecond apart. The other fields
// are the batch's own, and override what would be right.
func buildBatch(fields map[string]any) ([]byte, error) {
	var b struct {
		kmsg.RecordBatch
		Key    []byte
		Values [][]byte
	}
	given := reflect.ValueOf(&b).Elem()
	b.Magic, b.PartitionLeaderEpoch, b.ProducerID, b.ProducerEpoch, b.FirstSequence, b.FirstTimestamp = 2, -1, -1, -1, -1, 1000
	if err := fillFields(given, fields); err != nil {
		return nil, err
	}
	for i, value := range b.Values {
		record := kmsg.Record{TimestampDelta64: int64(i), OffsetDelta: int32(i), Key: b.Key, Value: value}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		b.Records = record.AppendTo(b.Records)
	}
	const lengthEnd, crcAt, crcEnd = 12, 17, 21
	b.NumRecords = int32(len(b.Values))
	b.LastOffsetDelta, b.MaxTimestamp = b.NumRecords-1, b.FirstTimestamp+int64(b.NumRecords-1)
	b.Length = int32(len(b.AppendTo(nil)) - lengthEnd)
	err := fillFields(given, fields)
	batch := b.AppendTo(nil)
	if b.CRC == 0 {
		binary.BigEndian.PutUint32(batch[crcAt:], crc32.Checksum(batch[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	}
	return batch, err
}
