package ddl_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/internal/ddl"
	"github.com/logchute/logchute/internal/table"
)

var update = flag.Bool("update", false, "rewrite the scripts in testdata")

func engines() []ddl.Engine { return []ddl.Engine{ddl.Hive, ddl.Spark, ddl.DuckDB} }

func column(name, kind string, members ...table.Column) table.Column {
	return table.Column{Name: name, Type: table.Type{Kind: kind, Fields: members}}
}

func collection(name, kind string, element table.Column) table.Column {
	return table.Column{Name: name, Type: table.Type{Kind: kind, Element: &element.Type}}
}

func small(location string, partitions ...table.Column) table.Description {
	return table.Description{Location: location, Format: "parquet", Columns: []table.Column{column("id", "int64")}, Partitions: partitions}
}

func everyType(format string) table.Description {
	d := table.Description{
		Location: "/lake/clicks", Format: format,
		Partitions: []table.Column{column("dt", "date"), column("hour", "int32"), column("zip", "string"), column("shard-id", "int64")},
	}
	for kind := range strings.FieldsSeq("boolean int32 int64 double string timestamp date binary json") {
		d.Columns = append(d.Columns, column("a_"+kind, kind))
	}
	d.Columns = append(d.Columns,
		table.Column{Name: "price", Type: table.Type{Kind: "decimal", Precision: 10, Scale: 2}},
		column("user", "struct", column("name", "string"), column("first seen", "timestamp")),
		collection("items", "list", column("", "struct", column("n", "int32"))),
		collection("labels", "map", column("", "binary")),
		column("it's \"a\" `b`", "string"),
	)
	return d
}

func script(t *testing.T, engine ddl.Engine, d table.Description) string {
	t.Helper()
	text, err := ddl.Script(engine, "Web-clicks_lake", d)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestScriptsMatchTestdata(t *testing.T) {
	for _, engine := range engines() {
		for _, format := range []string{"parquet", "jsonl"} {
			path, got := filepath.Join("testdata", string(engine)+"-"+format+".sql"), script(t, engine, everyType(format))
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(path); err != nil || got != string(want) {
				t.Errorf("%s differs (%v); if that is meant, run with -update. Got:\n%s", path, err, got)
			}
		}
	}
}

func TestEachEngineSpellsTheLocationItsOwnWay(t *testing.T) {
	for _, test := range []struct{ location, hadoop, duckDB string }{
		{"/lake/t", `'file:///lake/t'`, `'/lake/t/k=*/[!._]*.parquet'`},
		{"hdfs://nn:8020/lake/t", `'hdfs://nn:8020/lake/t'`, `'hdfs://nn:8020/lake/t/k=*/[!._]*.parquet'`},
		{"s3://bucket/t", `'s3a://bucket/t'`, `'s3://bucket/t/k=*/[!._]*.parquet'`},
		{"s3://bucket/", `'s3a://bucket/'`, `'s3://bucket/k=*/[!._]*.parquet'`},
		{"/it's; 9%", `'file:///it\'s\073 9%'`, `'/it''s; 9%/k=*/[!._]*.parquet'`},
	} {
		for engine, want := range map[ddl.Engine]string{ddl.Hive: test.hadoop, ddl.Spark: test.hadoop, ddl.DuckDB: test.duckDB} {
			if got := script(t, engine, small(test.location, column("k", "string"))); !strings.Contains(got, want) {
				t.Errorf("%s lacks %s:\n%s", engine, want, got)
			}
		}
	}
}

func TestAPathIsNeitherAPatternNorAVariable(t *testing.T) {
	for engine, want := range map[ddl.Engine]string{ddl.Spark: `/\044{a}[b]*?'`, ddl.DuckDB: `'/${a}[[]b][*][?]/k=*/`} {
		if got := script(t, engine, small("/${a}[b]*?", column("k", "string"))); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s:\n%s", engine, want, got)
		}
	}
}

func TestTheTableBehindTheViewIsNewWhenItsDefinitionIs(t *testing.T) {
	grown := small("/t")
	grown.Columns = append(grown.Columns, column("late", "string"))
	for _, engine := range []ddl.Engine{ddl.Hive, ddl.Spark} {
		names := map[string]bool{}
		for _, d := range []table.Description{small("/t"), small("/t"), small("/moved"), grown} {
			names[regexp.MustCompile(`web_clicks_lake_\w+`).FindString(script(t, engine, d))] = true
		}
		if len(names) != 3 {
			t.Errorf("%s names three definitions %v", engine, names)
		}
	}
}

func TestAStructWithNoMemberLeftIsLeftOut(t *testing.T) {
	d := small("/t")
	d.Columns = append(d.Columns, collection("items", "list", column("", "struct", column("a;b", "int64"))))
	got := script(t, ddl.Hive, d)
	if !strings.Contains(got, `-- Left out: items[].a\x3bb, as`) || strings.Contains(got, "`items`") {
		t.Errorf("got:\n%s", got)
	}
}

func TestWhatCannotWorkIsAnError(t *testing.T) {
	k := column("k", "string")
	for _, test := range []struct {
		engine ddl.Engine
		table  table.Description
		want   string
	}{
		{"trino", small("/t"), `no DDL for the engine "trino"`},
		{ddl.Spark, table.Description{Format: "orc"}, `no DDL for the format "orc"`},
		{ddl.Spark, table.Description{Format: "parquet"}, "no columns yet"},
		{ddl.Spark, small("/t[1]"), "taken for a pattern"},
		{ddl.Hive, small("/t[1]", k), "taken for a pattern"},
		{ddl.Hive, small("/t", column("a.b", "string")), `partition column "a.b"`},
		{ddl.Hive, table.Description{Format: "jsonl", Columns: []table.Column{column("a.b", "string")}}, "none of the names"},
		{ddl.DuckDB, small("/ID=3/t", k), "column ID from the folder ID=3"},
		{ddl.DuckDB, small(`/a\b`), "backslash"},
	} {
		if got, err := ddl.Script(test.engine, "t", test.table); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %q and %v; want an error with %q", test.engine, got, err, test.want)
		}
	}
}

// Hive's shells split a script at semicolons and substitute variables, with little
// regard for quotes.
func TestNoNameOrPathAddsAStatementOrAVariableToHive(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("a;'\"`\\${}- ")), 1, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		d := small("/"+rapid.StringMatching(`[a;'"$ -]+`).Draw(t, "path"), column("k", "string"))
		d.Format = rapid.SampledFrom([]string{"parquet", "jsonl"}).Draw(t, "format")
		d.Columns = append(d.Columns, column(text.Draw(t, "name"), "struct", column(text.Draw(t, "member"), "int64")))
		got, err := ddl.Script(ddl.Hive, "t", d)
		if err != nil || strings.Count(got, ";") != 3 || strings.Contains(got, "${") {
			t.Fatalf("got %v and:\n%s", err, got)
		}
	})
}

func TestTypeNamesAreThoseOfPipelineFiles(t *testing.T) {
	var got []string
	for _, c := range everyType("parquet").Columns[8:13] {
		got = append(got, ddl.TypeName(c.Type))
	}
	want := `json; decimal(10,2); struct<name: string, "first seen": timestamp>; list<struct<n: int32>>; map<string,binary>`
	if strings.Join(got, "; ") != want {
		t.Errorf("got %q; want %s", got, want)
	}
}
