//go:build integration

package manual

import "testing"

func TestEverySessionThatNeedsMakeRuns(t *testing.T) {
	t.Parallel()
	runSessions(t, page.needsMake)
}
