package broker

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

// transactor is a transactional producer that sends one broker exactly the requests
// it is told to. It writes to partition 0, and commits offsets in t/0 for group g.
type transactor struct {
	*rig
	id string
	// modern says that it speaks transaction.version 2.
	modern    bool
	producer  int64
	epoch     int16
	sequences map[string]batch.Sequence
}

func (r *rig) transactor(id string, modern bool, timeout time.Duration) *transactor {
	r.t.Helper()
	x := &transactor{rig: r, id: id, modern: modern, sequences: map[string]batch.Sequence{}}
	x.persist("InitProducerID", func() int16 {
		resp := r.call(&kmsg.InitProducerIDRequest{
			Version: 5, TransactionalID: &id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: -1, ProducerEpoch: -1,
		}).(*kmsg.InitProducerIDResponse)
		x.producer, x.epoch = resp.ProducerID, resp.ProducerEpoch
		return resp.ErrorCode
	})
	return x
}

// persist repeats a request for as long as a client would, and wants it to succeed.
func (x *transactor) persist(what string, try func() int16) {
	x.t.Helper()
	var code int16
	x.eventually(what+" is answered", func() bool {
		code = try()
		return !kerr.IsRetriable(kerr.ErrorForCode(code)) && code != kerr.ConcurrentTransactions.Code
	})
	x.code(what, code, nil)
}

func (x *transactor) version(old, modern int16) int16 {
	if x.modern {
		return modern
	}
	return old
}

func (x *transactor) add(topics ...string) (codes []int16) {
	req := &kmsg.AddPartitionsToTxnRequest{Version: 3, TransactionalID: x.id, ProducerID: x.producer, ProducerEpoch: x.epoch}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: []int32{0}})
	}
	for _, t := range x.call(req).(*kmsg.AddPartitionsToTxnResponse).Topics {
		codes = append(codes, t.Partitions[0].ErrorCode)
	}
	return codes
}

func (x *transactor) produceRequest(topic, value string) *kmsg.ProduceRequest {
	w := batch.Builder{Transactional: true, Producer: &batch.Producer{
		ID: batch.ProducerID(x.producer), Epoch: batch.ProducerEpoch(x.epoch), Sequence: x.sequences[topic],
	}}
	w.Add(time.Now().UnixMilli(), nil, []byte(value))
	req := produceRequest(topic, -1, w.Build())
	req.Version, req.TransactionID = x.version(10, 12), &x.id
	return req
}

// put writes a value in the transaction, through the broker that leads the topic.
func (x *transactor) put(leader *rig, topic, value string) {
	x.t.Helper()
	if !x.modern {
		x.persist("AddPartitionsToTxn", func() int16 { return x.add(topic)[0] })
	}
	x.persist("Produce", func() int16 { return producedTo(leader.call(x.produceRequest(topic, value))).ErrorCode })
	x.sequences[topic]++
}

func (x *transactor) endRequest(commit bool) *kmsg.EndTxnRequest {
	return &kmsg.EndTxnRequest{Version: x.version(3, 5), TransactionalID: x.id, ProducerID: x.producer, ProducerEpoch: x.epoch, Commit: commit}
}

func (x *transactor) tryEnd(commit bool) int16 {
	resp := x.call(x.endRequest(commit)).(*kmsg.EndTxnResponse)
	if resp.ErrorCode == 0 && x.modern {
		x.producer, x.epoch = resp.ProducerID, resp.ProducerEpoch
		clear(x.sequences)
	}
	return resp.ErrorCode
}

// end returns once the transaction is complete.
func (x *transactor) end(commit bool) {
	x.t.Helper()
	x.persist("EndTxn", func() int16 { return x.tryEnd(commit) })
	x.reaches("CompleteCommit", "CompleteAbort")
}

func (x *transactor) describe() kmsg.DescribeTransactionsResponseTransactionState {
	return x.call(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{x.id}}).(*kmsg.DescribeTransactionsResponse).TransactionStates[0]
}

func (x *transactor) reaches(states ...string) {
	x.t.Helper()
	x.eventually(fmt.Sprint("the transaction is one of ", states), func() bool { return slices.Contains(states, x.describe().State) })
}

func (x *transactor) offsetRequest(offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: x.version(3, 5), TransactionalID: x.id, Group: "g", ProducerID: x.producer, ProducerEpoch: x.epoch, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}
}

func (x *transactor) tryOffset(req *kmsg.TxnOffsetCommitRequest) int16 {
	return x.call(req).(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode
}

func (x *transactor) putOffset(offset int64) {
	x.t.Helper()
	if !x.modern {
		x.persist("AddOffsetsToTxn", func() int16 {
			req := &kmsg.AddOffsetsToTxnRequest{Version: 3, TransactionalID: x.id, ProducerID: x.producer, ProducerEpoch: x.epoch, Group: "g"}
			return x.call(req).(*kmsg.AddOffsetsToTxnResponse).ErrorCode
		})
	}
	x.persist("TxnOffsetCommit", func() int16 { return x.tryOffset(x.offsetRequest(offset)) })
}

// groupOffset returns group g's offset in t/0, or why there is none.
func (r *rig) groupOffset(stable bool) any {
	req := &kmsg.OffsetFetchRequest{Version: 7, Group: "g", RequireStable: stable, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
	var resp *kmsg.OffsetFetchResponse
	r.eventually("the group is loaded", func() bool {
		resp = r.call(req).(*kmsg.OffsetFetchResponse)
		return resp.ErrorCode == 0
	})
	p := resp.Topics[0].Partitions[0]
	if p.ErrorCode != 0 {
		return kerr.ErrorForCode(p.ErrorCode)
	}
	return p.Offset
}

func (r *rig) stableOffset(topic string) int64 {
	req := listOffsetsRequest(topic, -1)
	req.IsolationLevel = 1
	return r.call(req).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0].Offset
}

func committedFetch(topic string, wait time.Duration) *kmsg.FetchRequest {
	req := fetchRequest(topic, 0, wait)
	req.IsolationLevel = 1
	return req
}

// committedValues returns what franz-go makes of one read_committed fetch.
func (r *rig) committedValues(topic string) []string {
	r.t.Helper()
	return r.unaborted(fetchedFrom(r.call(committedFetch(topic, 0))))
}

func (r *rig) unaborted(got kmsg.FetchResponseTopicPartition) (values []string) {
	r.t.Helper()
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{IsolationLevel: kgo.ReadCommitted()}, &got, kgo.DefaultDecompressor(), nil)
	r.ok(fetched.Err)
	for _, record := range fetched.Records {
		values = append(values, string(record.Value))
	}
	return values
}
