package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestANodeGrowsIntoAClusterWhoseMembersAllChange(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.succeed("topic", "create", "t", "--partitions", "12", "--data-dir", "node-1")
	alone := p.start("broker", "--data-dir", "node-1")
	produce(t, dial(t, alone.brokerAddress()), "t", 0, 600)
	alone.signal(syscall.SIGTERM)
	alone.exitCode()

	c := newCluster(p, "broker")
	via := "--brokers=" + c.address(2)
	wantShares := func(size int, want string) {
		t.Helper()
		// Each broker learns of a change in its own time, and a command may ask any.
		for _, asked := range c.whole(size) {
			eventually(t, "brokers lead and hold "+want, func() bool {
				var shares []string
				for _, m := range c.members(c.address(asked.ID)) {
					shares = append(shares, fmt.Sprintf("%d:%d/%d", m.ID, m.Leads, m.Replicas))
				}
				return want == "" || strings.Join(shares, " ") == want
			})
		}
	}
	c.start("cluster", "rebalance", "--replicas", "4", via).wantFailure("4 replicas need 4 brokers")
	c.says("t/11", "cluster", "rebalance", "--replicas", "3", "--dry-run", via)
	wantShares(3, "1:12/12 2:0/0 3:0/0")
	c.says("Moved 12 partitions", "cluster", "rebalance", "--replicas", "3", via)
	wantShares(3, "1:4/12 2:4/12 3:4/12")
	c.says("Nothing to move", "cluster", "rebalance", via)
	c.start("cluster", "remove", "1", via).wantFailure("add a broker first")

	c.boot(4)
	wantShares(4, "")
	c.succeed("cluster", "rebalance", via)
	wantShares(4, "1:3/9 2:3/9 3:3/9 4:3/9")
	c.says("Removed broker 1, and moved 9 replicas", "cluster", "remove", "1", via)
	if code := c.nodes[1].exitCode(); code != 0 {
		t.Fatalf("the removed broker's exit code is %d", code)
	}
	c.boot(1).wantFailure("has been removed")

	// Node 3 loses its disk and is replaced; node 4 loses its machine, and 5 takes its place.
	wantShares(3, "")
	c.nodes[3].kill()
	check(t, os.RemoveAll(p.path("node-3")))
	c.boot(3)
	wantShares(3, "")
	c.start("cluster", "remove", "4", "--force", via).wantFailure("broker 4 is up")
	c.nodes[4].kill()
	c.boot(5).await("broker is serving")
	for _, id := range []int{2, 3, 5} {
		eventually(t, "node 4 is down and node 5 up", func() bool {
			members := c.members(c.address(id))
			return len(members) == 4 && members[2].State == "down" && members[3].State == "up"
		})
	}
	c.start("cluster", "rebalance", via).wantFailure("broker 4 is down")
	c.says("Removed broker 4, and moved 12 replicas", "cluster", "remove", "4", via)
	wantShares(3, "")
	c.succeed("cluster", "rebalance", via)
	wantShares(3, "2:4/12 3:4/12 5:4/12")

	c.nodes[2].kill()
	if got := strings.Count(c.succeed("consume", "t", "--from", "earliest", "--once", "--brokers", c.address(5)), "\n"); got != 600 {
		t.Fatalf("%d records are left of 600", got)
	}
}

// startExample runs a copy of examples/cluster until the test ends.
func startExample(t *testing.T, args ...string) (p *project, seeds string, pids [3]int) {
	port := freePorts(9)
	p = newProject(t, "")
	p.destination = folderAt(p.path("cluster/out/orders"))
	check(t, os.Mkdir(p.path("cluster"), 0o750))
	for _, name := range []string{"start", "pipeline.yaml"} {
		data, err := os.ReadFile(filepath.Join("../../examples/cluster", name))
		check(t, err)
		check(t, os.WriteFile(p.path("cluster/"+name), data, 0o700))
	}
	p.destination.env = []string{"PATH=" + os.Getenv("PATH"), "LOGCHUTE=" + binary, fmt.Sprint("PORT=", port)}
	script := p.startProgram(p.path("cluster/start"), args...)
	t.Cleanup(func() {
		script.signal(syscall.SIGTERM)
		if code := script.exitCode(); code != 0 {
			t.Errorf("exit code %d", code)
		}
	})
	eventually(t, "the script names its nodes", func() bool {
		_, named, _ := strings.Cut(script.stdout.String(), "are the processes ")
		_, err := fmt.Sscanf(named, "%d %d %d.", &pids[0], &pids[1], &pids[2])
		return err == nil || !script.running()
	})
	if pids[2] == 0 {
		t.Fatal("the script ended")
	}
	return p, loopback(port) + "," + loopback(port+1), pids
}

func TestTheClusterExampleDoesWhatItsReadmeSays(t *testing.T) {
	t.Parallel()
	p, seeds, pids := startExample(t)
	client := dial(t, seeds)
	produce(t, client, "orders", 0, 300)
	check(t, syscall.Kill(pids[2], syscall.SIGKILL))
	produce(t, client, "orders", 300, 600)
	eventually(t, "every record has landed", func() bool { return len(p.column("n")) >= 600 })
	p.wantSequence("the records", p.column("n"), 600)
	p.succeed("verify", "cluster/pipeline.yaml", "--brokers", seeds)
}

func TestAPartitionWhoseOnlyCopyIsGoneWaitsUntilItsRecordsAreGivenUp(t *testing.T) {
	t.Parallel()
	c := newCluster(newProject(t, ""), "broker")
	via := "--brokers=" + c.address(1)
	c.succeed("topic", "create", "t", "--partitions", "3", "--replicas", "1", via)
	produce(t, dial(t, c.address(1)), "t", 0, 60)
	c.nodes[3].kill()
	check(t, os.RemoveAll(c.path("node-3")))
	c.boot(3).wantFailure("the only complete copy of t/")
	c.says("-1", "topic", "describe", "t", via)
	c.start("cluster", "remove", "3", via).wantFailure("has no leader to copy it from")

	c.says("Removed broker 3", "cluster", "remove", "3", "--force", via)
	c.says("-1", "topic", "describe", "t", via)
	c.succeed("topic", "alter", "t", "--config", "unclean.leader.election.enable=true", via)
	eventually(t, "a node logs the loss", func() bool {
		return strings.Contains(c.nodes[1].stderr.String()+c.nodes[2].stderr.String(), "unclean election: committed records")
	})
	eventually(t, "one partition is empty and two are whole", func() bool {
		ends := slices.Sorted(slices.Values(c.ends(via)))
		return ends[0] == 0 && ends[1] > 0
	})
}
