package parquetrows

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// FuzzRows checks that whatever a file holds comes out as JSON, or as an error.
func FuzzRows(f *testing.F) {
	type row struct {
		Price int64               `parquet:"price,decimal(2:18)"`
		Note  *string             `parquet:"note,dict"`
		Grid  [][]float32         `parquet:"grid,list"`
		Index map[string][]uint32 `parquet:"index"`
	}
	for version := 1; version <= 2; version++ {
		var file bytes.Buffer
		rows := []row{{-1, new("a"), [][]float32{{1}, {}, {2, 3}}, map[string][]uint32{"k": {1, 2}}}, {}}
		if err := parquet.Write(&file, rows, parquet.DataPageVersion(version)); err != nil {
			f.Fatal(err)
		}
		f.Add(file.Bytes(), uint8(version-1))
	}
	f.Fuzz(func(t *testing.T, file []byte, skip uint8) {
		r, err := Open(bytes.NewReader(file), int64(len(file)), int64(skip), nil)
		if err != nil {
			return
		}
		defer r.Close()
		for range 1000 {
			row, err := r.Append(nil)
			if err != nil {
				return
			}
			if !json.Valid(row) {
				t.Fatalf("%q is not JSON", row)
			}
		}
	})
}
