package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// cluster is three broker processes with default settings.
type cluster struct {
	binary, dir string
	port        int
	nodes       [3]*exec.Cmd
}

func (c *cluster) address(n int32) string { return fmt.Sprint("127.0.0.1:", c.port+int(n)-1) }

func (c *cluster) logPath(id int32) string { return filepath.Join(c.dir, fmt.Sprint(id, ".log")) }

func (c *cluster) open() {
	check(errors.Join(os.RemoveAll(c.dir), os.MkdirAll(c.dir, 0o750)))
	for id := int32(1); id <= 3; id++ {
		c.start(id)
	}
	c.awaitWhole()
}

func (c *cluster) close() {
	for i, node := range c.nodes {
		if node != nil {
			c.stop(int32(i+1), syscall.SIGKILL)
		}
	}
}

func (c *cluster) start(id int32) {
	output, err := os.Create(c.logPath(id))
	check(err)
	defer output.Close()
	node := exec.Command(c.binary, "broker", "--node-id", fmt.Sprint(id), "--data-dir", filepath.Join(c.dir, fmt.Sprint(id)), "--http", "off",
		"--listen", c.address(id), "--raft", c.address(id+3), "--serf", c.address(id+6), "--join", c.address(7)+","+c.address(8), "--bootstrap-expect", "3")
	node.Stderr = output
	check(node.Start())
	c.nodes[id-1] = node
}

func (c *cluster) stop(id int32, signal syscall.Signal) {
	check(c.nodes[id-1].Process.Signal(signal))
	_ = c.nodes[id-1].Wait() // It reports the signal.
	c.nodes[id-1] = nil
}

// client retries every 100 ms, as Kafka's Java client and librdkafka begin by doing.
func (c *cluster) client(options ...kgo.Opt) *kgo.Client {
	const pause = 100 * time.Millisecond
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.address(1), c.address(2), c.address(3)),
		kgo.MetadataMinAge(pause), kgo.RetryBackoffFn(func(int) time.Duration { return pause }))...)
	check(err)
	return client
}

// ask sends a request on connections that are closed again, so that none is counted.
func ask[Resp kmsg.Response](c *cluster, req kmsg.Request) (resp Resp, err error) {
	client := c.client()
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	got, err := client.Request(ctx, req)
	if err == nil {
		resp = got.(Resp)
	}
	return resp, err
}

func (c *cluster) metadata() (*kmsg.MetadataResponse, error) {
	return ask[*kmsg.MetadataResponse](c, kmsg.NewPtrMetadataRequest())
}

// awaitWhole waits until every partition has all its replicas in sync, and its preferred leader.
func (c *cluster) awaitWhole() {
	unwell := func(p kmsg.MetadataResponseTopicPartition) bool { return len(p.ISR) < 3 || p.Leader != p.Replicas[0] }
	for began, streak := time.Now(), 0; streak < 3; time.Sleep(300 * time.Millisecond) {
		m, err := c.metadata()
		if streak++; err != nil || len(m.Brokers) < 3 || slices.ContainsFunc(m.Topics, func(t kmsg.MetadataResponseTopic) bool {
			return slices.ContainsFunc(t.Partitions, unwell)
		}) {
			streak = 0
		}
		if time.Since(began) > 5*time.Minute {
			panic("the cluster does not become whole")
		}
	}
}

func (c *cluster) leaderEpochs() (sum int32) {
	m, err := c.metadata()
	check(err)
	for _, t := range m.Topics {
		for _, p := range t.Partitions {
			sum += p.LeaderEpoch
		}
	}
	return sum
}

func (c *cluster) controller() int32 {
	resp, err := ask[*kmsg.DescribeQuorumResponse](c, &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}})
	check(err)
	return resp.Topics[0].Partitions[0].LeaderID
}

func (c *cluster) create(topic string, partitions int32) {
	client := c.client(kgo.RequestTimeoutOverhead(time.Minute))
	defer client.Close()
	_, err := kadm.NewClient(client).CreateTopic(context.Background(), partitions, 3, nil, topic)
	check(err)
	c.awaitWhole()
}

// lead makes a broker the preferred leader of a topic's first partition.
func (c *cluster) lead(topic string, id int32) {
	client := c.client()
	defer client.Close()
	var req kadm.AlterPartitionAssignmentsReq
	req.Assign(topic, 0, []int32{id, id%3 + 1, (id+1)%3 + 1})
	resp, err := kadm.NewClient(client).AlterPartitionAssignments(context.Background(), req)
	check(errors.Join(err, resp.Error()))
	c.awaitWhole()
}

// touch writes a record to each partition.
func (c *cluster) touch(topic string, partitions int32) {
	client := c.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	var records []*kgo.Record
	for i := range partitions {
		records = append(records, &kgo.Record{Topic: topic, Partition: i, Value: []byte("x")})
	}
	check(client.ProduceSync(context.Background(), records...).FirstErr())
	c.awaitWhole()
}
