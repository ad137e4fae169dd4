package s3

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

type keys = map[string]any

func sinkWith(t *testing.T, changes keys) (sdk.Sink, error) {
	values := keys{"path": "s3://lake/t", "timeout": time.Minute}
	maps.Copy(values, changes)
	data, err := json.Marshal(values)
	must(t, err)
	return Connector().New(sdk.Config{Values: data})
}

func TestAMistakeBlamesItsKeyAndRepeatsNoSecret(t *testing.T) {
	for _, c := range []struct {
		blamed string
		keys   keys
	}{
		{"path", keys{"path": "out/clicks"}},
		{"path", keys{"path": "s3a://lake/t"}},
		{"path", keys{"path": "s3://"}},
		{"path", keys{"path": "s3:///t"}},
		{"path", keys{"path": "s3://id:" + secret + "@lake/t"}},
		{"path", keys{"path": "s3://lake/a//b"}},
		{"path", keys{"path": "s3://lake/a/../b"}},
		{"path", keys{"path": "s3://lake/."}},
		{"endpoint", keys{"endpoint": "127.0.0.1:9000"}},
		{"endpoint", keys{"endpoint": "http://"}},
		{"endpoint", keys{"endpoint": "http://id:" + secret + "@127.0.0.1"}},
		{"endpoint", keys{"endpoint": "http://127.0.0.1?key=" + secret}},
		{"region", keys{"region": "eu west"}},
		{"timeout", keys{"timeout": 0}},
		{"encryption.key_id", keys{"encryption": keys{"type": "AES256", "key_id": "k"}}},
		{"encryption.bucket_key", keys{"encryption": keys{"type": "AES256", "bucket_key": true}}},
		{"compression", keys{"compression": "rar"}},
	} {
		_, err := sinkWith(t, c.keys)
		mistake, ok := errors.AsType[*sdk.OptionError](err)
		if !ok || strings.Join(mistake.Path, ".") != c.blamed || strings.Contains(err.Error(), secret) {
			t.Errorf("%v gave %v; want %s blamed", c.keys, err, c.blamed)
		}
	}
}

func TestATableHasOneLocationHoweverItIsSpelled(t *testing.T) {
	for path, want := range map[string]string{
		"s3://lake": "s3://lake", "s3://lake/": "s3://lake", "s3://lake/a/b c/": "s3://lake/a/b c",
	} {
		sink, err := sinkWith(t, keys{"path": path, "encryption": keys{"type": "AES256", "bucket_key": false}})
		must(t, err)
		if got := sink.(sdk.Locator).Location(); got != want {
			t.Errorf("%s is at %s; want %s", path, got, want)
		}
	}
}
