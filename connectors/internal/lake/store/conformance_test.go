package store_test

import (
	"path/filepath"
	"testing"

	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
)

func TestLocalStoreConforms(t *testing.T) {
	storetest.Conform(t, func(t *testing.T) storetest.Table {
		return storetest.Folder(filepath.Join(t.TempDir(), "new", "table"))
	})
}

func TestMemoryStoreConforms(t *testing.T) {
	storetest.Conform(t, func(*testing.T) storetest.Table { return storetest.NewMemory() })
}
