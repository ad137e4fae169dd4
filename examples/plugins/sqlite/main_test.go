package main

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/sdktest"
)

func TestItConforms(t *testing.T) {
	sdktest.TestSink(t, connector, func(t *testing.T) sdktest.Destination {
		dir := t.TempDir()
		return sdktest.Destination{
			Dir:     dir,
			Options: sdktest.Options{"path": "a.db"},
			Invalid: []sdktest.Options{{"table": `a"b`}},
			Read:    func(context.Context) ([]byte, error) { return query(filepath.Join(dir, "a.db"), "value") },
		}
	})
}

func query(path, expression string) (values []byte, _ error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = db.QueryRow("SELECT group_concat(" + expression + " ORDER BY rowid) FROM records").Scan(&values)
	return values, err
}

func TestRowsThatATruncatedLogHasLostOutliveARewind(t *testing.T) {
	s, p := sink{Path: filepath.Join(t.TempDir(), "a.db"), Table: "records"}, sdk.Partition{Topic: "t"}
	at := func(offset sdk.Offset) sdk.Position { return sdk.Position{TopicID: "id", Offset: offset} }
	w, err := s.Open(t.Context(), sdk.SinkTask{Partitions: []sdk.Partition{p}, Start: positions{p: at(0)}})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for _, batch := range []sdk.SinkBatch{
		{Partition: p, From: at(0), To: at(2), Records: []sdk.Record{{Value: []byte(`"kept"`)}, {Offset: 1, Value: []byte(`"lost"`)}}},
		{Partition: p, From: at(2), To: at(1), Gap: "it was truncated"},
		{Partition: p, From: at(1), To: at(2), Records: []sdk.Record{{Offset: 1, Value: []byte(`"new"`)}}},
	} {
		if _, err := w.Write(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Commit(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.(sdk.Rewinder).Rewind(t.Context(), positions{p: at(0)}); err != nil {
		t.Fatal(err)
	}
	if left, err := query(s.Path, "value"); err != nil || string(left) != `"lost"` {
		t.Errorf("got the rows %s, %v; want only the one that the log has lost", left, err)
	}
}
