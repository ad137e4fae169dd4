package parquetrows

import (
	"bytes"
	"encoding/json"
	"runtime"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
)

func sample(t testing.TB, pageVersion int) []byte {
	type row struct {
		Price int64               `parquet:"price,decimal(2:18)"`
		Note  *string             `parquet:"note,dict"`
		Grid  [][]float32         `parquet:"grid,list"`
		Index map[string][]uint32 `parquet:"index"`
	}
	var file bytes.Buffer
	rows := []row{{-1, new("a"), [][]float32{{1}, {}, {2, 3}}, map[string][]uint32{"k": {1, 2}}}, {}}
	if err := parquet.Write(&file, rows, parquet.DataPageVersion(pageVersion)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// readAll checks that whatever a file holds comes out as JSON, or as an error.
func readAll(t *testing.T, file []byte, skip uint8) {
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
}

func FuzzRows(f *testing.F) {
	f.Add(sample(f, 1), uint8(0))
	f.Add(sample(f, 2), uint8(1))
	f.Fuzz(readAll)
}

func TestAHugeNumberAnywhereInAFileIsNotAllocated(t *testing.T) {
	sound := sample(t, 1)
	for i := range len(sound) - 5 {
		damaged := slices.Clone(sound)
		copy(damaged[i:], "\xfe\xff\xff\xff\x03")
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		readAll(t, damaged, 0)
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 16<<20 {
			t.Errorf("damage at byte %d of %d made it allocate %d bytes", i, len(sound), after.TotalAlloc-before.TotalAlloc)
		}
	}
}
