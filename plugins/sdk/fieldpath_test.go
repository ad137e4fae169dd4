package sdk_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestFieldPathReadsDotsAndBrackets(t *testing.T) {
	for text, want := range map[string]sdk.FieldPath{
		`a`:               {"a"},
		`properties.time`: {"properties", "time"},
		`a["b.c"].d`:      {"a", "b.c", "d"},
		`["x"]["y\"]"]`:   {"x", `y"]`},
		`[""]`:            {""},
		`user-id`:         {"user-id"},
		`@timestamp`:      {"@timestamp"},
	} {
		if got, err := sdk.ParseFieldPath(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("ParseFieldPath(%s) = %#v, %v; want %#v", text, got, err, want)
		}
	}
}

func TestFieldPathNamesTheMistake(t *testing.T) {
	for text, want := range map[string]string{
		``:        "a name is missing",
		`a.`:      "a name is missing",
		`a..b`:    "a name is missing",
		`a[0]`:    "double quotes",
		`a[null]`: "double quotes",
		`a["b"`:   "not closed",
		`a["b"]c`: `unexpected "c"`,
		`a. b`:    "space",
	} {
		if _, err := sdk.ParseFieldPath(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseFieldPath(%s) = %v; want an error with %q", text, err, want)
		}
	}
}

func TestFieldPathSurvivesItsTextForm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := sdk.FieldPath(rapid.SliceOfN(rapid.String(), 1, 4).Draw(t, "path"))
		if got, err := sdk.ParseFieldPath(path.String()); err != nil || !slices.Equal(got, path) {
			t.Fatalf("%s came back as %#v, %v", path, got, err)
		}
	})
}
