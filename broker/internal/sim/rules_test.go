//go:build integration

package sim

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each rule is switched off by compiling an edited copy of its file, so the broker
// itself has no switches. Where the simulator needs more seeds to stumble on the
// fault than are worth running, the test that arranges it is named.
var rules = []struct {
	name, file string
	edits      []string // pairs of old and new
	test       string   // package and test; the simulator if empty
}{
	{
		name: "01 commits stop below the minimum", file: "replica/leader.go",
		edits: []string{"len(l.partition.ISR) < l.partition.Quorum()", "false", "have < want", "false"},
	},
	{
		name: "02 a follower truncates by epoch and not to its high watermark", file: "partition/partition.go",
		edits: []string{"	p.stalled, p.doubt = false, false\n", "if p.leader == nil { _ = p.log.Truncate(p.log.Committed(), p.set.cfg.Host.Now()) }\n"},
	},
	{
		name: "03 it asks again until the epochs agree", file: "replica/diverge.go",
		edits: []string{"epoch != at.LastEpoch || ", "", "leader.EpochAt(at.End-1) != at.LastEpoch", "false", "min(end, v.End)", "max(end-end, v.End)"},
	},
	{
		name: "04 a follower checks the leader epoch of every answer", file: "partition/fetcher.go",
		edits: []string{" && p.assigned.Leader == f.leader && p.assigned.LeaderEpoch == a.LeaderEpoch", ""},
		test:  "partition TestAnAnswerFromAnEpochThatIsOverIsDropped",
	},
	{
		name: "04 a leader checks the epoch of every follower", file: "partition/feed.go",
		edits: []string{" || p.leader.Epoch() != at.LeaderEpoch", ""},
		test:  "partition TestAFollowerCountsOnlyOnceBothAreInOneEpoch",
	},
	{
		name: "04 a leader checks the epoch of every consumer", file: "partition/partition.go",
		edits: []string{"p.leader.CheckEpoch(believed)", "nil"},
	},
	{
		name: "05 a proposed member counts", file: "replica/leader.go",
		edits: []string{" || l.proposal != nil && l.proposal.ISR.Has(f.id) || f.joining", ""},
	},
	{
		name: "05 a proposal is conditional on the partition epoch", file: "controller/report.go",
		edits: []string{" || p.Epoch != proposal.From", ""},
		test:  "controller TestAProposalIsSpentWhetherOrNotItIsGranted",
	},
	{
		name: "06 a follower joins at the start of the epoch", file: "replica/isr.go",
		edits: []string{"max(l.highWatermark, l.epochStart)", "l.highWatermark"},
	},
	{
		name: "07 a proposal names the life of each new member", file: "controller/report.go",
		edits: []string{"b.Epoch != proposal.Joining[id]", "b.Epoch < 0"},
		test:  "controller TestALateProposalDoesNotAdmitABrokerThatCameBackEmpty",
	},
	{
		name: "08 a replica that lost its cache is no candidate", file: "controller/brokers.go",
		edits: []string{"req.Unclean && !soleCandidate(*p, b.ID)", "false"},
	},
	{
		name: "09 a new leader withholds its offsets", file: "replica/leader.go",
		edits: []string{"l.highWatermark < l.epochStart", "false"},
	},
	{
		name: "10 a move ends only with a quorum", file: "controller/moves.go",
		edits: []string{"len(done.ISR) >= done.Quorum()", "len(done.ISR) > 0"},
	},
	{
		name: "11 a write is acknowledged only in its own epoch", file: "partition/append.go",
		edits: []string{"case r.leader.HighWatermark() >= r.End,", "case p.log.Committed() >= r.End, r.leader.HighWatermark() >= r.End,"},
		test:  "partition TestADeposedLeaderDoesNotAcknowledgeAnOffsetThatHasBeenOverwritten",
	},
	{
		name: "12 only a candidate is elected", file: "controller/election.go",
		edits: []string{"else if policy.UncleanElections", "else if true"},
	},
	{
		name: "14 a follower reports only what it has synced", file: "partition/fetcher.go",
		edits: []string{"Synced: p.log.SyncedOffset()", "Synced: p.log.EndOffset()"},
	},
	{
		name: "15 a damaged replica is no candidate", file: "controller/report.go",
		edits: []string{"if !soleCandidate(*p, r.Broker) {", "if false {"},
		test:  "controller TestADamagedReplicaCannotLeadUnlessItIsAllThereIs",
	},
	{
		name: "17 producer state is rebuilt after a truncation", file: "log/truncate.go",
		edits: []string{"t.Producers.truncate(t.End, lost, earlier, now)", ""},
		test:  "log TestTruncateLeavesTheStateOfALogThatNeverWentFurther",
	},
	{
		name: "17 the reply to a duplicate waits for the high watermark", file: "partition/append.go",
		edits: []string{"End: appended.Last + 1,", "End: map[bool]batch.Offset{false: appended.Last + 1}[appended.Duplicate],"},
	},
	{
		name: "18 producer state outlives retention", file: "log/maintain.go",
		edits: []string{"\treturn dropped\n", "if n > 0 { l.state.Producers = producers{} }\nreturn dropped\n"},
		test:  "log TestProducerStateOutlivesItsBatchesAndExpiresSeparately",
	},
	{
		name: "19 an unknown outcome has a code of its own", file: "kafka/produce.go",
		edits: []string{"case errors.Is(err, partition.ErrTopicDeleted):", "case err != nil || errors.Is(err, partition.ErrTopicDeleted):"},
		test:  ".. TestProduceWhoseFsyncFailsHasAnUnknownOutcome",
	},
	{
		name: "20 a coordinator replies only once its write is committed", file: "coordinator/driver.go",
		edits: []string{"\t\tif err := d.write(ctx, out.records)", "d.deliver(out.replies)\nif err := d.write(ctx, out.records)"},
		test:  "coordinator TestACommitIsNeitherAcknowledgedNorVisibleUntilDurable",
	},
	{
		name: "20 it serves only once it has loaded to the end", file: "coordinator/driver.go",
		edits: []string{"err := d.store.load(ctx, m.Restore)", "var err error"},
		test:  "coordinator TestANewCoordinatorServesNothingUntilItHasLoadedToTheEnd",
	},
	{
		name: "21 offsets in a transaction come from a current member", file: "group/pending.go",
		edits: []string{"\treturn err\n", "_ = err\nreturn nil\n"},
		test:  "group TestAZombieCommitsNoOffsetsInATransaction",
	},
	{
		name: "21 a stable read waits for pending offsets", file: "group/offsets.go",
		edits: []string{"req.RequireStable", "false"},
		test:  "group TestAPendingOffsetIsUnstableAndKeepsItsGroupUntilItsMarker",
	},
	{
		name: "22 a partition is verified to be in the transaction", file: "txn/requests.go",
		edits: []string{"case r.VerifyOnly:\n\t\treturn refuse(kerr.TransactionAbortable)", "case r.VerifyOnly:\nreturn Reply{}, true"},
		test:  "txn TestVerifyingAddsNothing",
	},
	{
		name: "22 a marker spoils a verification that it overtakes", file: "log/admit.go",
		edits: []string{"p.Marked.End > v.Since", "false"},
		test:  "log TestABatchBeginsATransactionOnlyIfNoneEndedWhileItWasVerified",
	},
	{
		name: "22 transactions time out", file: "txn/transaction.go",
		edits: []string{"t.Started.Add(t.Timeout)", "t.Started.Add(cfg.Expiry)"},
		test:  "txn TestATransactionTimesOutEvenAcrossAFailoverAndItsProducerCanStartAgain",
	},
	{
		name: "23 each transaction has an epoch of its own", file: "kafka/end_txn.go",
		edits: []string{"req.Version >= 5", "false"},
		test:  ".. TestARepeatedCommitDoesNotEndTheNextTransaction",
	},
	{
		name: "24 a new coordinator sends the markers again", file: "txn/machine.go",
		edits: []string{"t := m.ids[id]; t.ending() {", "t := m.ids[id]; false {"},
		test:  "sim TestTransactionsAreAtomicThroughFaults",
	},
	{
		name: "24 the decision is durable before any marker", file: "coordinator/driver.go",
		edits: []string{"\t\tif err := d.write(ctx, out.records)", "for _, task := range out.tasks { task(ctx) }\nout.tasks = nil\nif err := d.write(ctx, out.records)"},
		test:  ".. TestNoMarkerIsWrittenForADecisionThatIsNotDurable",
	},
	{
		name: "24 markers are fenced by coordinator epoch", file: "log/admit.go",
		edits: []string{"m.CoordinatorEpoch < p.Marked.Coordinator", "false"},
		test:  "log TestAMarkerThatComesLateDoesNotEndTheNextTransaction",
	},
	{
		name: "25 a new owner of a transactional id fences the old", file: "txn/requests.go",
		edits: []string{"\tcase t.State == Ongoing:\n\t\tt.bump(r.Producer)\n", "case !recovering:\nreturn Reply{Producer: t.Producer}, true\ncase t.State == Ongoing:\nt.bump(r.Producer)\n"},
		test:  "txn TestASuccessorFencesTheProducerAndAbortsItsTransaction",
	},
	{
		name: "26 the stable offset follows the high watermark with no further write", file: "log/transactions.go",
		edits: []string{"range ts.Ending.from(committed)", "range ts.Ending"},
		test:  "log TestTheStableOffsetWaitsForEveryMarkerToBeCommitted",
	},
}

func TestSwitchingOffAnyRuleFailsATest(t *testing.T) {
	for _, rule := range rules {
		t.Run(rule.name, func(t *testing.T) {
			args := []string{"test", "-vet", "off", "-count", "1", "-ldflags", "-s -w", "-overlay", overlay(t, rule.file, rule.edits)}
			if pkg, name, directed := strings.Cut(rule.test, " "); directed {
				args = append(args, "../"+pkg, "-run", "^"+name+"$")
				if pkg == "sim" {
					args = append(args, "-first", "1", "-seeds", "1000")
				}
			} else {
				args = append(args, ".", "-run", "^TestSeeds$", "-first", "1", "-seeds", "1000")
			}
			output, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
			if err == nil || !strings.Contains(string(output), "--- FAIL") {
				t.Fatalf("no test failed: %v\n%s", err, output)
			}
			t.Logf("%s", output)
		})
	}
}

// overlay returns the path of a file that has the go command compile an edited source.
func overlay(t *testing.T, file string, edits []string) string {
	path, err := filepath.Abs(filepath.Join("..", file))
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(edits); i += 2 {
		if n := strings.Count(string(source), edits[i]); n != 1 {
			t.Fatalf("%s has %q %d times; bring this rule's edit up to date", file, edits[i], n)
		}
	}
	edited, list := filepath.Join(t.TempDir(), "edited.go"), filepath.Join(t.TempDir(), "overlay.json")
	listed, err := json.Marshal(map[string]any{"Replace": map[string]string{path: edited}})
	if err == nil {
		err = os.WriteFile(edited, []byte(strings.NewReplacer(edits...).Replace(string(source))), 0o600)
	}
	if err == nil {
		err = os.WriteFile(list, listed, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return list
}
