package hdfs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/test/services/hdfscluster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustTable(t *testing.T, o options) *table {
	t.Helper()
	table, err := newTable(sdk.Config{Dir: "/"}, o)
	must(t, err)
	return table
}

func wantPermanent(t *testing.T, err error, phrases ...string) {
	t.Helper()
	wantError(t, err, true, phrases)
}

func wantError(t *testing.T, err error, permanent bool, phrases []string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error; want one with %q", phrases)
	}
	t.Log(err)
	if sdk.IsPermanent(err) != permanent {
		t.Errorf("permanent = %t; want %t", !permanent, permanent)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q", phrase)
		}
	}
}

// confDir returns a Hadoop configuration folder with these settings.
func confDir(t *testing.T, settings map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, hdfscluster.WriteSite(filepath.Join(dir, "core-site.xml"), settings))
	return dir
}

func tempFile(t *testing.T, data []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, data, 0o600))
	return file
}
