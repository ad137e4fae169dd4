package controller_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
)

func TestLeadershipLeavesASilentBrokerAndReturnsOnceItIsSteady(t *testing.T) {
	w := worldWith(t, 3, 1, 2, 3)
	w.fail(1)
	w.expect("replicas [1 2 3] isr [2 3] eligible [] leader 2")
	w.revive(1)
	w.propose(2, 3, 1)
	w.pass(time.Second)
	w.expect("replicas [1 2 3] isr [2 3 1] eligible [] leader 2")
	w.pass(w.defaults.Replication.ReturnAfter)
	w.expect("replicas [1 2 3] isr [2 3 1] eligible [] leader 1")
	if got := w.partition().LeaderEpoch; got != 2 {
		t.Fatalf("leader epoch %d after two elections", got)
	}
}

func TestWithEveryCandidateDownThePartitionWaitsForOne(t *testing.T) {
	w := worldWith(t, 3, 1, 2, 3)
	w.fail(3, 2, 1)
	w.expect("replicas [1 2 3] isr [] eligible [1 2] leader -1")
	w.revive(3)
	w.expect("replicas [1 2 3] isr [] eligible [1 2] leader -1")
	w.revive(2)
	w.expect("replicas [1 2 3] isr [2] eligible [1] leader 2")
}

func TestOnlyAnUncleanElectionPicksAnotherAndItIsLogged(t *testing.T) {
	for name, allow := range map[string]func(*world) error{
		"by config": func(w *world) error {
			return w.configure("t", controller.Edit{Name: "unclean.leader.election.enable", Value: "true"})
		},
		"on request": func(w *world) error {
			return w.do(controller.Request{Elect: &controller.Election{Partitions: []meta.PartitionID{w.id()}, Unclean: true}})
		},
	} {
		w := worldWith(t, 3, 1, 2, 3)
		w.fail(3, 2, 1)
		w.revive(3)
		w.ok(allow(w))
		w.expect("replicas [1 2 3] isr [3] eligible [] leader 3")
		if !w.noted("are lost") {
			t.Errorf("%s: noted %q", name, w.notes)
		}
	}
}

func TestTheLastReplicaStandingDoesNotLeadAfterLosingItsCache(t *testing.T) {
	w := worldWith(t, 3, 1, 2, 3)
	w.fail(3, 2, 1)
	w.revive(1, unclean)
	w.expect("replicas [1 2 3] isr [] eligible [2] leader -1")
	w.revive(2, unclean)
	w.expect("replicas [1 2 3] isr [2] eligible [] leader 2")
	if !w.noted("may be lost") {
		t.Fatalf("noted %q", w.notes)
	}
}

func TestAProposalIsSpentWhetherOrNotItIsGranted(t *testing.T) {
	w := worldWith(t, 3, 1, 2, 3)
	w.propose(1, 2)
	late := w.proposal(1, 2, 3)
	w.fail(3)
	w.report(1, late)
	w.silent = nil
	w.pass(controller.Beat)
	w.report(1, late)
	w.expect("replicas [1 2 3] isr [1 2] eligible [] leader 1")
	w.propose(1, 2, 3)
	w.expect("replicas [1 2 3] isr [1 2 3] eligible [] leader 1")
}

func TestALateProposalDoesNotAdmitABrokerThatCameBackEmpty(t *testing.T) {
	w := worldWith(t, 3, 1, 2, 3)
	w.propose(1, 2)
	late := w.proposal(1, 2, 3)
	w.fail(3)
	w.revive(3, newDisk)
	w.report(1, late)
	w.expect("replicas [1 2 3] isr [1 2] eligible [] leader 1")
}

func TestADamagedReplicaCannotLeadUnlessItIsAllThereIs(t *testing.T) {
	w := worldWith(t, 3, 1, 2, 3)
	w.fail(3, 2)
	w.report(1, controller.Report{Offline: w.finding()})
	w.report(1, controller.Report{Online: w.finding()})
	w.expect("replicas [1 2 3] isr [] eligible [2] leader -1")

	w = worldWith(t, 1, 1)
	w.report(1, controller.Report{Offline: w.finding()})
	w.expect("replicas [1] isr [] eligible [1] leader -1")
	w.report(1, controller.Report{Online: w.finding()})
	w.expect("replicas [1] isr [1] eligible [] leader 1")
}

func TestALateReportOfDamageDoesNotDisqualifyAReplicaThatHasBeenRepaired(t *testing.T) {
	w := worldWith(t, 3, 1, 2, 3)
	late := controller.Report{Offline: w.finding()}
	w.report(3, late)
	w.report(3, controller.Report{Online: w.finding()})
	w.propose(1, 2, 3)
	w.report(3, late)
	w.expect("replicas [1 2 3] isr [1 2 3] eligible [] leader 1")
}

func TestAMoveDropsNothingUntilTheNewReplicasMeetTheMinimum(t *testing.T) {
	w := worldWith(t, 5, 1, 2, 3)
	w.ok(w.move(4, 2, 3))
	w.fail(3, 2)
	w.propose(1, 4)
	w.expect("replicas [4 2 3 1] isr [1 4] eligible [] leader 1")
	w.revive(2)
	w.propose(1, 4, 2)
	w.expect("replicas [4 2 3] isr [4 2] eligible [] leader 4")
}

func TestRaisingTheReplicaCountRaisesTheMinimumOnlyAtTheEnd(t *testing.T) {
	w := worldWith(t, 3, 1)
	w.ok(w.move(1, 2, 3))
	w.propose(1, 2)
	during := w.partition().MinISR
	w.propose(1, 2, 3)
	if p := w.partition(); during != 1 || p.MinISR != 2 || p.Moving() {
		t.Fatalf("the minimum was %d during the move, which ended as %+v", during, p)
	}
}

func TestAMoveCanBeCalledOff(t *testing.T) {
	w := worldWith(t, 4, 1, 2)
	w.ok(w.move(3, 4))
	w.propose(1, 2, 3)
	w.ok(w.move())
	w.expect("replicas [1 2] isr [1 2] eligible [] leader 1")
	if err := w.move(); !errors.Is(err, kerr.NoReassignmentInProgress) {
		t.Fatal(err)
	}
}

func TestANewOrPausedControllerGrantsEveryBrokerAWholeSession(t *testing.T) {
	for name, interrupt := range map[string]func(*world){"new": (*world).takeOver, "paused": func(*world) {}} {
		w := worldWith(t, 3, 1, 2, 3)
		w.silent, w.now = meta.Nodes{1, 2, 3}, w.now.Add(time.Hour)
		interrupt(w)
		w.pass(w.defaults.Replication.SessionTimeout - controller.Beat)
		if p := w.partition(); len(p.ISR) != 3 {
			t.Errorf("%s: %+v", name, p)
		}
		w.silent = meta.Nodes{1}
		w.pass(time.Second)
		w.expect("replicas [1 2 3] isr [2 3] eligible [] leader 2")
	}
}

func TestEvidenceShortensOnlyTheSessionOfABrokerThatIsLate(t *testing.T) {
	w := worldWith(t, 3, 1, 2, 3)
	brokers := w.state.Brokers()
	w.silent = meta.Nodes{1, 2}
	w.pass(3 * controller.Beat)
	if got := w.Overdue(w.state, w.now); len(got) != 2 {
		t.Fatalf("overdue: %+v", got)
	}
	w.Refused(brokers[0], w.now)
	w.Suspected(brokers[1], w.now)
	w.Refused(brokers[2], w.now)
	w.pass(time.Second)
	w.expect("replicas [1 2 3] isr [2 3] eligible [] leader 2")
	w.Suspected(brokers[1], w.now)
	w.pass(controller.Beat)
	w.expect("replicas [1 2 3] isr [3] eligible [2] leader 3")
}

func TestWhoMayNotRegister(t *testing.T) {
	w := worldWith(t, 3, 1)
	refused := func(id meta.NodeID, edit func(*controller.Registration), want *kerr.Error, says string) {
		t.Helper()
		if err := w.register(id, edit); !errors.Is(err, want) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %s saying %q", err, want.Message, says)
		}
	}
	refused(4, func(r *controller.Registration) { r.Cluster = meta.UUID{8} }, kerr.InconsistentClusterID, "belongs to cluster")
	refused(2, func(r *controller.Registration) { r.Seen = 0 }, kerr.StaleBrokerEpoch, "has registered since")
	refused(2, newDisk, kerr.DuplicateBrokerRegistration, "--node-id")
	w.fail(1, 2)
	refused(1, newDisk, kerr.InvalidRegistration, "the only complete copy of t/0")
	w.revive(2, newDisk)
	refused(2, func(*controller.Registration) {}, kerr.BrokerIDNotRegistered, "empty data directory")
}

func TestANewControllerDoesNotSayThatASilentBrokerIsRunning(t *testing.T) {
	w := newWorld(t, 3)
	w.fail(3)
	w.takeOver()
	if err := w.register(3, newDisk); !errors.Is(err, kerr.BrokerNotAvailable) {
		t.Fatalf("got %v", err)
	}
	w.fail(3)
	w.ok(w.register(3, newDisk))
}

func TestOnlyForceRemovesABrokerThatHoldsReplicasAndOnlyIfItIsDown(t *testing.T) {
	w := worldWith(t, 4, 1, 2, 3)
	remove := func(force bool) error {
		return w.do(controller.Request{Remove: &controller.Removal{Broker: 1, Force: force}})
	}
	up := remove(true)
	w.fail(1)
	if unforced := remove(false); up == nil || unforced == nil {
		t.Fatalf("while up: %v; without force: %v", up, unforced)
	}
	w.ok(remove(true))
	w.expect("replicas [2 3 4] isr [2 3] eligible [] leader 2")
}

func TestRemovingTheBrokerThatAMoveIsWaitingForCostsNoReplica(t *testing.T) {
	w := worldWith(t, 3, 1, 2)
	w.ok(w.move(3, 2))
	w.fail(3)
	w.ok(w.do(controller.Request{Remove: &controller.Removal{Broker: 3, Force: true}}))
	w.expect("replicas [2 1] isr [1 2] eligible [] leader 1")
}

func TestAnUncleanElectionPrefersAnOldReplicaToOneThatAMoveIsAdding(t *testing.T) {
	w := worldWith(t, 3, 1, 2)
	w.propose(1)
	w.fail(1)
	w.ok(w.move(3, 2))
	w.ok(w.do(controller.Request{Elect: &controller.Election{Partitions: []meta.PartitionID{w.id()}, Unclean: true}}))
	w.expect("replicas [3 2 1] isr [2] eligible [] leader 2")
}

// seat applies changes until there are none, and returns the voters.
func (w *world) seat(seats map[meta.UUID]controller.Role) (voters meta.Nodes) {
	for {
		var list []controller.Seat
		for directory, role := range seats {
			list = append(list, controller.Seat{Directory: directory, Role: role})
		}
		next, due := w.NextSeat(w.state, list, meta.UUID{1}, w.now)
		if !due {
			break
		}
		if seats[next.Directory] = next.Role; next.Role == controller.Vacant {
			delete(seats, next.Directory)
		}
	}
	for _, b := range w.state.Brokers() {
		if seats[b.Directory] == controller.Voter {
			voters = append(voters, b.ID)
		}
	}
	if len(seats) != len(w.state.Brokers()) {
		w.t.Fatalf("%d seats for %d brokers", len(seats), len(w.state.Brokers()))
	}
	return voters
}

func TestAClusterKeepsOneThreeOrFiveVoters(t *testing.T) {
	for brokers, want := range map[int]int{1: 1, 2: 1, 3: 3, 4: 3, 5: 5, 9: 5} {
		if got := newWorld(t, brokers).seat(map[meta.UUID]controller.Role{{1}: controller.Voter}); len(got) != want {
			t.Errorf("%d brokers have the voters %v", brokers, got)
		}
	}
}

func TestVotersSpanRacksAndOneThatStaysDownIsReplaced(t *testing.T) {
	w, seats := newWorld(t, 4, "a", "a", "b", "c"), map[meta.UUID]controller.Role{{1}: controller.Voter}
	for _, step := range []struct {
		do   func()
		want meta.Nodes
	}{
		{func() {}, meta.Nodes{1, 3, 4}},
		{func() { w.fail(4) }, meta.Nodes{1, 3, 4}},
		{func() { w.pass(time.Minute) }, meta.Nodes{1, 2, 3}},
		{func() { w.ok(w.do(controller.Request{Remove: &controller.Removal{Broker: 4}})) }, meta.Nodes{1, 2, 3}},
		{func() { w.fail(3); w.revive(3, newDisk) }, meta.Nodes{1, 2, 3}},
	} {
		step.do()
		if got := w.seat(seats); len(got) != len(step.want) || len(got.Without(step.want...)) > 0 {
			t.Fatalf("voters %v, want %v", got, step.want)
		}
	}
}
