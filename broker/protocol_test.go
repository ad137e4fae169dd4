package broker

import (
	"encoding/binary"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// errorCodes collects every non-zero ErrorCode in a response.
func errorCodes(v reflect.Value) []error {
	var errs []error
	switch v = reflect.Indirect(v); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			errs = append(errs, errorCodes(v.Index(i))...)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name == "ErrorCode" && value.Int() != 0 {
				errs = append(errs, kerr.ErrorForCode(int16(value.Int())))
			}
			errs = append(errs, errorCodes(value)...)
		}
	}
	return errs
}

func TestEveryAdvertisedVersionAnswers(t *testing.T) {
	r := newRig(t)
	id := r.createTopic("t", 1)
	r.write("t", "first")
	fetch := fetchRequest("t", 0, 0)
	fetch.Topics[0].TopicID = id
	topic := kmsg.ConfigResourceTypeTopic

	// An API that is not here gets an empty request, and may answer with an error.
	valid := map[kmsg.Key]kmsg.Request{}
	for _, req := range []kmsg.Request{
		produceRequest("t", -1, batchOf(nil, "more")),
		fetch,
		listOffsetsRequest("t", -1),
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}},
		&kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"},
		&kmsg.OffsetForLeaderEpochRequest{Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{}}},
		}},
		kmsg.NewPtrInitProducerIDRequest(),
		&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "made", NumPartitions: 1, ReplicationFactor: 1}}},
		&kmsg.DeleteTopicsRequest{TopicNames: []string{"doomed"}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("doomed")}}},
		&kmsg.CreatePartitionsRequest{ValidateOnly: true, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}}},
		&kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{}}},
		}},
		&kmsg.DescribeConfigsRequest{IncludeSynonyms: true, IncludeDocumentation: true, Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: topic, ResourceName: "t"}, {ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"},
		}},
		&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: topic, ResourceName: "t"}}},
		&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: topic, ResourceName: "t"}}},
		kmsg.NewPtrDescribeClusterRequest(),
	} {
		valid[kmsg.Key(req.Key())] = req
	}

	for _, api := range r.call(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		key := kmsg.Key(api.ApiKey)
		req, mustSucceed := valid[key]
		if !mustSucceed {
			req = key.Request()
		}
		delete(valid, key)
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			if key == kmsg.DeleteTopics {
				r.createTopic("doomed", 1)
			}
			req.SetVersion(version)
			resp := r.call(req)
			if errs := errorCodes(reflect.ValueOf(resp)); mustSucceed && len(errs) > 0 {
				t.Errorf("%s version %d: %v", key.Name(), version, errs)
			}
			switch key {
			case kmsg.CreateTopics:
				r.deleteTopic("made")
			case kmsg.Fetch:
				r.equal("first record", r.decode(fetchedFrom(resp).RecordBatches)[0], "first")
			}
		}
	}
	r.equal("APIs not advertised", len(valid), 0)
}

func TestUnknownVersionOfApiVersionsIsToldWhichToRetryWith(t *testing.T) {
	r := newRig(t)
	w := r.dial()
	w.send(&kmsg.ApiVersionsRequest{Version: 99})
	resp := w.receive(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse)
	r.code("ApiVersions", resp.ErrorCode, kerr.UnsupportedVersion)
	r.equal("APIs", resp.ApiKeys, []kmsg.ApiVersionsResponseApiKey{{ApiKey: kmsg.ApiVersions.Int16(), MaxVersion: 4}})
}

func TestBadRequestClosesOnlyItsConnection(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	bystander := r.dial()

	withLength := func(frame []byte, n int) []byte {
		return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(n)), frame[4:])
	}
	cutShort := func(frame []byte) []byte { return withLength(frame[:len(frame)-9], len(frame)-13) }
	produce := encodeRequest(produceRequest("t", -1, batchOf(nil, "lost")), 0)
	fetch := encodeRequest(fetchRequest("t", 0, 0), 0)
	crowded := produceRequest("t", -1, nil)
	crowded.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, 30_000)

	for says, frame := range map[string][]byte{
		"is this a Kafka client?":                []byte("GET / HTTP/1.1\r\n\r\n"),
		"a TLS handshake":                        {0x16, 3, 1, 2, 0, 1, 0, 1},
		"(ShareFetch) is not served":             encodeRequest(&kmsg.ShareFetchRequest{}, 0),
		"Fetch version 3 is outside":             encodeRequest(&kmsg.FetchRequest{Version: 3}, 0),
		"cannot be -1 bytes long":                withLength(produce, -1),
		"Produce request of 200000000 bytes is ": withLength(produce, 200_000_000),
		"Fetch request of 3000000 bytes is over": withLength(fetch, 3_000_000),
		"malformed Produce version 11":           cutShort(produce),
		"malformed Fetch version 12":             cutShort(fetch),
		"more than 20000 partitions":             encodeRequest(crowded, 0),
		"acks=0: topic none does not exist":      encodeRequest(produceRequest("none", 0, batchOf(nil, "lost")), 0),
	} {
		w := r.dial()
		_, err := w.Write(frame)
		r.ok(err)
		w.closedByBroker()
		r.logged(says)
	}

	req := produceRequest("t", -1, batchOf(nil, "kept"))
	bystander.send(req)
	r.code("produce", producedTo(bystander.receive(req)).ErrorCode, nil)
	r.equal("records", r.values("t"), []string{"kept"})
}

func TestPipelinedRequestsTakeEffectAndAreAnsweredInOrder(t *testing.T) {
	r := newRig(t)
	reqs := []kmsg.Request{
		&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}},
	}
	const count = 200 // more than a connection queues
	for range count {
		reqs = append(reqs, produceRequest("t", 1, batchOf(nil, "v")))
	}
	reqs = append(reqs, listOffsetsRequest("t", -1))
	w := r.dial()
	for _, req := range reqs {
		w.send(req)
	}
	w.receive(reqs[0])
	for i := range count {
		r.equal("offset", producedTo(w.receive(reqs[1+i])).BaseOffset, i)
	}
	r.equal("end", w.receive(reqs[1+count]).(*kmsg.ListOffsetsResponse).Topics[0].Partitions[0].Offset, count)
}

// goroutinesIn counts the goroutines whose stack has the named function.
func goroutinesIn(function string) int {
	stacks := make([]byte, 4<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), function+"(")
}

// park sends a fetch that would wait an hour, and returns once the broker has it.
func (r *rig) park(req *kmsg.FetchRequest) *wire {
	r.t.Helper()
	req.MaxWaitMillis = int32(time.Hour.Milliseconds())
	w := r.dial()
	w.send(req)
	r.eventually("the fetch is parked", func() bool { return goroutinesIn("kafka.(*Server).fetch") == 1 })
	return w
}

func TestLongPollEndsWhenItsClientLeavesOrTheBrokerCloses(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)

	w := r.park(fetchRequest("t", 0, 0))
	w.send(&kmsg.MetadataRequest{})
	r.ok(w.Close())
	r.eventually("the fetch has ended", func() bool { return goroutinesIn("kafka.(*Server).fetch") == 0 })

	w = r.park(fetchRequest("t", 0, 0))
	r.stop()
	w.closedByBroker()
}

func TestIdlePartitionsCostNoGoroutines(t *testing.T) {
	r := newRig(t)
	before := runtime.NumGoroutine()
	r.createTopic("t", 50)
	req := produceRequest("t", -1, batchOf(nil, "v"))
	for i := range int32(49) {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: i + 1, Records: batchOf(nil, "v")})
	}
	r.equal("errors", errorCodes(reflect.ValueOf(r.call(req))), "[]")
	r.eventually("the goroutines are gone", func() bool { return runtime.NumGoroutine() <= before })
}
