package main

import (
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/cmd/logchute/internal/api"
	"github.com/logchute/logchute/connect"
)

func TestStatusSaysWhatIsWrongAndForHowLong(t *testing.T) {
	now := time.Now()
	ago := func(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }
	status := api.Status{
		Time: now, Started: ago(93_000), DataDir: "/data", Ready: true,
		Broker: &api.Broker{NodeID: 2, Address: "127.0.0.1:9092", Brokers: 3, Connections: 1},
		Reload: &api.Reload{Time: ago(3700), Error: "p.yaml:1:1: one\np.yaml:2:1: two"},
		Pipelines: []api.Pipeline{{Connectors: []connect.ConnectorStatus{
			{
				Group: "p.in", Type: "file", Kind: "source", State: connect.Running, Rate: 1200.4, LastCommit: now,
				Progress: &connect.Progress{Done: 3, Size: 4}, LastError: &connect.Fault{Message: "a \x1b[2J record", Time: ago(65)},
			},
			{
				Group: "p.lake", Type: "hdfs", Kind: "sink", State: connect.Retrying, Rate: 0.01, LastCommit: ago(70),
				Lag: &connect.Lag{Records: 5000, Seconds: 61.5}, Counters: connect.Counters{Landed: 1234, Dead: 2},
				LastError: &connect.Fault{Message: "no NameNode", Since: ago(8), Active: true},
			},
			{Group: "p.copy", Type: "s3", Kind: "sink", State: connect.Failed, LastError: &connect.Fault{Message: "denied", Since: now, Active: true}},
		}}},
	}
	const want = `Up for 1d01h at http://127.0.0.1:9090, with data directory /data.
Broker 2 serves 1 connection at 127.0.0.1:9092, as one of 3 in service.

CONNECTOR  TYPE         STATE     RATE     LAG                   LAST COMMIT  LANDED  DEAD
p.in       file source  running   1,200/s  25% to read           0s ago       0       0
p.lake     hdfs sink    retrying  0.1/s    5,000 records, 1m01s  1m10s ago    1,234   2
p.copy     s3 sink      failed    0/s      unknown               none yet     0       0

A reload was refused 1h01m ago, and the old pipelines go on:
  p.yaml:1:1: one
  p.yaml:2:1: two

p.in had its last error 1m05s ago:
  a ` + "\uFFFD" + `[2J record

p.lake has been failing for 8s:
  no NameNode

p.copy has been failing for 0s:
  denied
  Once that is mended, run ` + "`logchute restart p.copy`.\n"
	var got strings.Builder
	if err := printStatus(&got, "http://127.0.0.1:9090", status); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s", err, got.String())
	}
}
