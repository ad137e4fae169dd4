package controller_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
)

func (w *world) addUsers(count int) error {
	var change meta.AccessChange
	for i := range count {
		change.SetCredentials = append(change.SetCredentials, meta.Credential{Login: meta.Login{User: fmt.Sprint(w.state.Version(), "-", i)}})
	}
	return w.do(controller.Request{Access: &change})
}

func (w *world) refused(err error, code *kerr.Error, says string) {
	w.t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), says) {
		w.t.Fatalf("got %v, want %s that says %q", err, code.Message, says)
	}
}

func TestTheFirstUserWaitsUntilEveryBrokerCanReadIt(t *testing.T) {
	w := newWorld(t, 3)
	w.older = meta.Nodes{3}
	w.revive(3)
	w.refused(w.addUsers(1), kerr.UnsupportedVersion, "broker 3 runs a version")

	w.silent = meta.Nodes{3}
	w.takeOver()
	w.pass(controller.Beat)
	w.refused(w.addUsers(1), kerr.RequestTimedOut, "yet to hear from broker 3")
	w.fail(3)
	w.refused(w.addUsers(1), kerr.UnsupportedVersion, "broker 3 is down")
	if w.state.Format() != 1 {
		t.Fatal("the format has risen")
	}

	w.older = nil
	w.revive(3)
	w.ok(w.addUsers(1))

	// From here on no older broker gets in, so one that is down holds nothing up.
	w.fail(3)
	w.takeOver()
	w.ok(w.addUsers(1))
	w.older = meta.Nodes{3, 4}
	w.refused(w.register(3), kerr.UnsupportedVersion, "broker 3 cannot read")
	w.refused(w.register(4), kerr.UnsupportedVersion, "broker 4 cannot read")
}

func TestAChangeHasSpreadWhenTheBrokersInServiceHaveIt(t *testing.T) {
	w := newWorld(t, 3)
	w.fail(3)
	w.ok(w.addUsers(1))
	version, self := w.state.Version(), meta.UUID{1}
	if w.Spread(w.state, version, self) {
		t.Fatal("it has spread before any heartbeat")
	}
	if w.pass(controller.Beat); !w.Spread(w.state, version, self) {
		t.Fatal("it waits for a broker that is down")
	}
}

func TestUsersAndACLsHaveLimits(t *testing.T) {
	w := newWorld(t, 1)
	w.ok(w.addUsers(20_000))
	w.refused(w.addUsers(1), kerr.PolicyViolation, "at most 20000")

	acls := make([]meta.ACL, 50_001)
	for i := range acls {
		acls[i].Name = fmt.Sprint(i)
	}
	w.refused(w.do(controller.Request{Access: &meta.AccessChange{AddACLs: acls}}), kerr.PolicyViolation, "at most 50000")
}
