package file

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

const cleanCSV = `id,full_name,zip,price,paid,day,note
1,Zoë Müller,00501,1234.5,true,2026-01-02,"a, b"
2,Bob,10115,-9.25,false,2026-01-31,
`

func TestACSVAsPeopleSaveItGivesTheSameRecords(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	german := edit(`"a, b"`, "a, b", ",", ";", "1234.5", "1.234,5", "9.25", "9,25", "2026-01-02", "02.01.2026", "2026-01-31", "31.01.2026")
	for name, saved := range map[string]string{
		"clean":             cleanCSV,
		"BOM and CRLF":      "\uFEFF" + edit("\n", "\r\n"),
		"CR":                edit("\n", "\r"),
		"no last newline":   strings.TrimSpace(cleanCSV),
		"UTF-16 with tabs":  encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), edit(`"a, b"`, "a, b", ",", "\t")),
		"Windows-1252":      encoded(t, charmap.Windows1252, cleanCSV),
		"German":            german,
		"French":            strings.Replace(german, "1.234", "1\u00A0234", 1),
		"pipes":             edit(`"a, b"`, "a, b", ",", "|"),
		"sep line":          "sep=;\n" + german,
		"blank lines":       "\n" + edit("\n", "\n \n,,,,,,\n"),
		"title":             "Orders of January\n\n" + cleanCSV,
		"padded title":      "Orders,,,,,,\nExported,2026-02-01,,,,,\n" + cleanCSV,
		"group names":       "Who,,,What,,When,\n" + cleanCSV,
		"header as words":   edit("id,full_name,zip", " ID ,Full  Name,ZIP "),
		"spaces":            edit(`"a, b"`, `"a, b" `, ",", " , "),
		"quoted":            edit("1,Zoë Müller,00501,1234.5", `"1","Zoë Müller","00501","1234.5"`, "31,\n", "31,\"\"\n"),
		"trailing comma":    edit("\n", ",\n"),
		"ragged":            edit("b\"\n", "b\",,\n", "31,\n", "31\n"),
		"joined":            edit("\n2", "\n\uFEFFid,full_name,zip,price,paid,day,note\n2"),
		"thousands":         edit("1234.5", `"1,234.5"`, "-9", "−9", "true", "TRUE", "false", "False"),
		"month first":       edit("2026-01-02", "1/2/2026", "2026-01-31", "1/31/2026"),
		"short year":        edit("2026-01-02", "1/2/26", "2026-01-31", "1/31/26"),
		"day first":         edit("2026-01-02", "02/01/2026", "2026-01-31", "31/01/2026"),
		"named months":      edit("2026-01-02", "2-Jan-26", "2026-01-31", `"January 31, 2026"`),
		"year with slashes": edit("2026-01-02", "2026/1/2"),
	} {
		t.Run(name, func(t *testing.T) {
			once(t, "a.csv", saved).expect(
				`{"id":1,"full_name":"Zoë Müller","zip":"00501","price":1234.5,"paid":true,"day":"2026-01-02","note":"a, b"}`,
				`{"id":2,"full_name":"Bob","zip":"10115","price":-9.25,"paid":false,"day":"2026-01-31","note":null}`)
		})
	}
}

func TestAQuotedCellWithACommaAndANewlineIsWholeAtEveryCut(t *testing.T) {
	const content = "\uFEFFid,note\r\n1,\"a,\r\n\"\"b\"\"\"\r\n2,c\r\n3,d,e\r\n"
	want := []string{
		`{"id":1,"note":"a,\r\n\"b\""}`, `{"id":2,"note":"c"}`,
		`dead a.csv line 5: it has 3 cells, and the header has 2; put quotes around a cell that holds "," <3,d,e>`,
	}
	for cut := range len(content) {
		f := follow(t, "a.csv", content[:cut])
		early, err := f.read()
		must(t, err)
		f.append(content[cut:])
		f.with(nil).expect(want[len(early):]...)
	}
}

func TestAColumnHasTheTypeThatAllOfItsCellsHave(t *testing.T) {
	for cells, want := range map[string]string{
		"1|-2||NA":                        `1 -2 null null`,
		"1|2.50|1e3|.5|+1.5E-2":           `1.0 2.50 1e3 0.5 1.5E-2`,
		"10115|00501":                     `"10115" "00501"`,
		"0E8|1E5|12":                      `"0E8" "1E5" "12"`,
		"+4930123|+4940123":               `"+4930123" "+4940123"`,
		"9223372036854775807|1":           `9223372036854775807 1`,
		"9223372036854775808|1":           `"9223372036854775808" "1"`,
		"3.14159265358979323846|1.5":      `"3.14159265358979323846" "1.5"`,
		"192.168.100.200|100.100.100.100": `"192.168.100.200" "100.100.100.100"`,
		"1.2.10|10.11.12":                 `"1.2.10" "10.11.12"`,
		"NA|NULL|DE":                      `"NA" "NULL" "DE"`,
		"NA|NA":                           `"NA" "NA"`,
		"true|1":                          `"true" "1"`,
		"1.234|2.345":                     `1.234 2.345`,
		"1,234,567|1,000":                 `1234567 1000`,
		"2026-02-30|2026-02-28":           `"2026-02-30" "2026-02-28"`,
		`" a "|"Big" Joe|5" nail`:         `" a " "\"Big\" Joe" "5\" nail"`,

		"2026-01-02 09:30:00.50+0530|2026-01-02 09:30 UTC": `"2026-01-02T09:30:00.50+05:30" "2026-01-02T09:30:00Z"`,
		"1/31/2026 12:05 AM|2/1/2026":                      `"2026-01-31T00:05:00" "2026-02-01T00:00:00"`,
	} {
		got, err := once(t, "a.tsv", "k\tv\nx\t"+strings.ReplaceAll(cells, "|", "\nx\t")).read()
		if values := strings.NewReplacer(`{"k":"x","v":`, "", "}", "").Replace(strings.Join(got, " ")); err != nil || values != want {
			t.Errorf("%s gave %s and %v, want %s", cells, values, err, want)
		}
	}
}

func TestACodeFarDownAFileKeepsItsWholeColumnText(t *testing.T) {
	content := "code,n\n" + strings.Repeat("12,1\n", 3000) + "0E8,1.5\n"
	for _, saved := range []string{content, gzipped(content)} {
		f := once(t, "a.csv", saved)
		f.source.batchBytes = 1000
		got, err := f.read()
		if err != nil || len(got) != 3001 || got[0] != `{"code":"12","n":1.0}` || got[3000] != `{"code":"0E8","n":1.5}` {
			t.Errorf("read %d records, from %.60q, and %v", len(got), got[:1], err)
		}
	}
}

func TestRowsThatArriveLaterKeepTheirColumnsTypes(t *testing.T) {
	f := follow(t, "a.csv", "code,n,late\n")
	f.expect()
	f.append("007,1,\n")
	f.expect(`{"code":"007","n":1,"late":null}`)
	f.append("8,007,2.5\n")
	f.with(nil).expect(`{"code":"8","n":"007","late":2.5}`)
	f.expectLog(`stays text; set types or nulls to say what was meant" file=a.csv line=3 column=n`)
}

func TestWholeNumbersLeaveTheDecimalSignOpenForLaterRows(t *testing.T) {
	f := follow(t, "a.csv", "a;b\n1;2\n")
	f.expect(`{"a":1,"b":2}`)
	f.append("1.234;3\n")
	f.with(nil).expectError("set decimal")
	f.append("4;0,5\n")
	f.expect(`{"a":1234,"b":3}`, `{"a":4,"b":0.5}`)
}

func TestWhatIsAmbiguousStopsTheFileUntilTheOptionItNamesIsSet(t *testing.T) {
	for _, test := range []struct {
		content, message string
		settled          options
		want             string
	}{
		{"a,b\nx,01/02/2026\n", `line 2: "01/02/2026" in column b could have the day or the month first; set date_order`, options{"date_order": "dmy"}, `"2026-02-01"`},
		{"a,b\nx,31/01/26\n", "set date_order", options{"date_order": "dmy"}, `"2026-01-31"`},
		{"a,b\nx,1/2/2026\n", "types: {b: string}", options{"types": options{"B": "string"}}, `"1/2/2026"`},
		{"a;b\nx;1.234\n", `line 2: "1.234" in column b may be in thousands or have decimals; set decimal`, options{"decimal": ","}, "1234"},
		{"a,b\nx,\"1,234\"\n", "set decimal", options{"decimal": "."}, "1234"},
		{"a,b\nx,\"1,2\"\n", "may be lists or have decimal commas", options{"decimal": ","}, "1.2"},
		{"x,12\n", `line 1 has "12" where a column's name belongs`, options{"columns": []string{"a", "b"}}, "12"},
		{"p,12\nx,1\n", "set header_line", options{"header_line": 1, "columns": []string{"a", "b"}}, "1"},
		{encoded(t, charmap.Windows1251, "a,b\nx,Москва\n"), "line 2: it is not UTF-8; set encoding", options{"encoding": "windows-1251"}, `"Москва"`},
		{encoded(t, japanese.ShiftJIS, "a|b\nx|ポ東京\n"), "set encoding", options{"encoding": "shift_jis"}, `"ポ東京"`},
	} {
		f := once(t, "a.csv", test.content)
		f.expectError(test.message)
		f.with(test.settled).expect(`{"a":"x","b":` + test.want + "}")
	}
}

func TestOneColumnSettlesTheSpellingOfAnother(t *testing.T) {
	once(t, "a.csv", "a;b;c;d\n1.234;0,5;01/02/2026;13/02/2026\n").expect(`{"a":1234,"b":0.5,"c":"2026-02-01","d":"2026-02-13"}`)
}

func TestEachGuessThatCouldBeWrongIsWarnedOf(t *testing.T) {
	for content, want := range map[string]string{
		"Report\n\na,b\n1,2\n":       "set header_line to confirm the header's line, or to name another\" file=a.csv header_line=3",
		"a,b\ncaf\xe9,2\n":           "is read as Windows-1252",
		"a,b\nx,1\nx,(2)\nx,3\n":     `column=b line=3 cell="\"(2)\""`,
		"a,b,c\n1,2,3\n1,2\n":        `fewer cells than the header, and the last columns are null in it" file=a.csv line=3`,
		"a,b\nx,$5.50\n":             "its numbers have units",
		"\"a,b,c\nx,y,z\nx,y,z\n":    "header_line=2",
		"a,due date\nx,46053\n":      "a spreadsheet's day numbers",
		"a,b\n10115,x\n1,y\n007,z\n": "",
	} {
		f := once(t, "a.csv", content)
		_, err := f.read()
		must(t, err)
		f.expectLog(want)
	}
}

func TestAHeaderThatCannotNameTheColumnsStopsTheFile(t *testing.T) {
	once(t, "a.csv", encoded(t, charmap.Windows1251, "город,b\nx,1\n")).expectError("a.csv: line 1: it is not UTF-8; set encoding")
	once(t, "a.csv", "a,b\nx,1\n").with(options{"header_line": 1, "columns": []string{"a"}}).expectError("has 2 names, and columns has 1")
	once(t, "a.csv", strings.Repeat("a,", 10_000)+"a\nx,1\n").expectError("its header has 10001 columns, and the most is 10000")
}

func TestEveryColumnGetsANameOfItsOwn(t *testing.T) {
	const content = ",Unit Price,a,A,a_2,\n0,1,2,3,4,\n"
	once(t, "a.csv", content).expect(`{"column_1":0,"unit_price":1,"a":2,"a_3":3,"a_2":4}`)
	once(t, "a.csv", content).with(options{"keep_names": true}).expect(`{"column_1":0,"Unit Price":1,"a":2,"A_3":3,"a_2":4}`)
	once(t, "a.csv", "a,,c\nx,y,z\nx,y,z\n").expect(`{"a":"x","column_2":"y","c":"z"}`, `{"a":"x","column_2":"y","c":"z"}`)
	once(t, "a.csv", "a,,c\nA1,y,z\n2,y,z\n").expect(`{"a":"A1","column_2":"y","c":"z"}`, `{"a":"2","column_2":"y","c":"z"}`)
	once(t, "a.csv", "country,2025,2026\nDE,1,2\n").expect(`{"country":"DE","2025":1,"2026":2}`)
}

func TestABadRowIsADeadLetterWithItsLineAndTheRestGoOn(t *testing.T) {
	got, err := once(t, "a.csv", `item,n,kg,note
,pieces,kg,
a,1,2,
b,1,2,x,y
c,1,2,"open
d,1,2,"x"
Page 1 of 1
e,1,2,"never closed
f,1,2,
Total,3,6,
`).read()
	must(t, err)
	for i, want := range []string{
		"dead a.csv line 2: it has words", `{"item":"a","n":1,`, "dead a.csv line 4: it has 5 cells", "dead a.csv line 5: a cell opens a quote",
		`{"item":"d"`, "dead a.csv line 7: it has one cell", "dead a.csv line 8: a cell opens a quote", `{"item":"f"`, "dead a.csv line 10: it looks like a row of totals",
	} {
		if len(got) != 9 || !strings.HasPrefix(got[i], want) {
			t.Fatalf("read %q, want %s", got, want)
		}
	}
}

func TestAnOpenQuoteInAGrowingFileCostsOneLineOnceNoRecordCouldBeSoLong(t *testing.T) {
	f := follow(t, "a.csv", "a,b\nx,1\ny,\"open\n")
	f.task.MaxRecordBytes = 100
	f.expect(`{"a":"x","b":1}`)
	f.append(strings.Repeat("z,2\n", 50))
	if got, err := f.read(); err != nil || len(got) != 51 || !strings.HasPrefix(got[0], "dead a.csv line 3") {
		t.Errorf("read %q and %v", got, err)
	}
}

func TestTheRestOfARowThatWasTakenEarlyIsNoRowOfItsOwn(t *testing.T) {
	f := once(t, "a.csv", "a,b\n1,2")
	f.expect(`{"a":1,"b":2}`)
	f.append("\r\n3,4")
	f.expect(`{"a":3,"b":4}`)
	f.append("5\n6,7\n")
	f.expect("dead a.csv line 3: it is the rest of a row that had no newline yet when a run with --once read it <5>", `{"a":6,"b":7}`)
}

func TestDeclaredTypesNullsAndAZoneAreObeyed(t *testing.T) {
	f := once(t, "a.csv", "n,ok,day,at,s\n007,yes,46053,2026-07-01 09:30,?\n1.5,no,,,x\n")
	f.with(options{
		"types": options{"n": "integer", "ok": "boolean", "day": "date", "gone": "date"}, "nulls": []string{"?"}, "zone": "Europe/Berlin",
	}).expect(
		`{"n":7,"ok":true,"day":"2026-01-31","at":"2026-07-01T09:30:00+02:00","s":null}`,
		`dead a.csv line 3: n: "1.5" is no integer <1.5,no,,,x>`)
	f.expectLog("does not have\" file=a.csv column=gone")
}

func BenchmarkCSV(b *testing.B) {
	var content strings.Builder
	content.WriteString("id,time,country,url,latency,bot\n")
	for i := range 100_000 {
		fmt.Fprintf(&content, "%d,2026-01-31T09:30:%02dZ,DE,\"/products/%d?a=1,2\",%d.25,false\n", i, i%60, i, i%500)
	}
	f := once(b, "a.csv", content.String())
	b.SetBytes(int64(content.Len()))
	for b.Loop() {
		clear(f.positions)
		_, err := f.read()
		must(b, err)
	}
}
