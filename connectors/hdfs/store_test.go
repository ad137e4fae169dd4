//go:build integration

package hdfs

import (
	"testing"

	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
)

func TestTheStoreConforms(t *testing.T) {
	storetest.Conform(t, func(t *testing.T) storetest.Table {
		o := options{Path: sharedPath(t)}
		return seenTable{mustTable(t, o), superuser(t, o.Path)}
	})
}
