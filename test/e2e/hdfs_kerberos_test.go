//go:build integration

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/logchute/logchute/test/services/hdfscluster"
)

var tableFailure = regexp.MustCompile(`level=WARN.*table hdfs://`)

func TestHDFSLandingOutlastsKerberosTickets(t *testing.T) {
	life := time.Duration(scale(8, 60)) * time.Second
	cluster := hdfscluster.New(t, hdfscluster.Options{DataNodes: 1, Kerberos: true})
	kdc := cluster.KDC
	check(t, kdc.AddUser(t.Context(), "lander", life))

	cache := filepath.Join(t.TempDir(), "tickets")
	keepFresh(t, kdc, "lander", cache, life/4)
	byKeytab, keytabProxy := throughProxy(t, privateHDFS(cluster))
	byKeytab.options = []string{fmt.Sprintf("kerberos: {keytab: %q, config: %q}", kdc.Keytab("lander"), kdc.Config())}
	byCache, cacheProxy := throughProxy(t, privateHDFS(cluster))
	byCache.env = append(byCache.env, "KRB5_CONFIG="+kdc.Config(), "KRB5CCNAME=FILE:"+cache)
	feeds := []*feed{startFeed(t, byCache), startFeed(t, byKeytab)}

	const lifetimes, stepsInEach = 5, 4
	step := time.Tick(life / stepsInEach)
	for lifetime := range lifetimes {
		for range stepsInEach {
			<-step
			for _, f := range feeds {
				f.commitMore()
			}
		}
		// For the first two lifetimes nothing goes wrong. After that a ticket has to
		// be shown again, when every one that the sink has shown has expired.
		for i, between := range []*proxy{cacheProxy, keytabProxy} {
			if lifetime < 2 && tableFailure.MatchString(feeds[i].worker.stderr.String()) {
				t.Fatal("landing was interrupted")
			}
			if lifetime >= 1 {
				between.startOutage()
				between.endOutage()
			}
		}
	}
	for _, f := range feeds {
		if f.commitMore(); !tableFailure.MatchString(f.worker.stderr.String()) {
			t.Fatal("the sink never had to connect again")
		}
	}
	for _, f := range feeds {
		f.finish()
	}
}

// keepFresh does what k5start would, until the test ends.
func keepFresh(t *testing.T, kdc *hdfscluster.KDC, user, cache string, every time.Duration) {
	check(t, kdc.Login(t.Context(), user, cache))
	var refresher sync.WaitGroup
	t.Cleanup(refresher.Wait)
	refresher.Go(func() {
		for tick := time.Tick(every); ; {
			select {
			case <-t.Context().Done():
				return
			case <-tick:
			}
			if err := kdc.Login(context.WithoutCancel(t.Context()), user, cache); err != nil {
				t.Error(err)
			}
		}
	})
}
