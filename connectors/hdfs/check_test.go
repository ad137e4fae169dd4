package hdfs

import (
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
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

func wantRetriable(t *testing.T, err error, phrases ...string) {
	t.Helper()
	wantError(t, err, false, phrases)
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
