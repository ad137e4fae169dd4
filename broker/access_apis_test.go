package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// guardedAPI is a request, and the permissions that it takes.
type guardedAPI struct {
	// needs has all of them. Any one of instead does as well.
	needs, instead []string
	// request may prepare the broker, as a super user.
	request func() kmsg.Request
	// lists is set for a request that is refused by leaving this out of the answer.
	lists string
	// served is how the request ends once it has been let through, if not well.
	served error
}

func needs(permissions string, req kmsg.Request) guardedAPI {
	return needsFresh(permissions, func() kmsg.Request { return req })
}

func needsFresh(permissions string, request func() kmsg.Request) guardedAPI {
	return guardedAPI{needs: strings.Split(permissions, ", "), request: request}
}

func (a guardedAPI) or(permissions ...string) guardedAPI { a.instead = permissions; return a }
func (a guardedAPI) listing(name string) guardedAPI      { a.lists = name; return a }
func (a guardedAPI) ending(err error) guardedAPI         { a.served = err; return a }

func guardedAPIs(r *rig) []guardedAPI {
	fetch := fetchRequest("t", 0, 0)
	fetch.Topics[0].TopicID = r.createTopic("t", 1)
	r.createTopic("listed-topic", 1)
	commit := func(group string) {
		r.eventually("a commit succeeds", func() bool { return len(errorCodes(reflect.ValueOf(r.call(commitInT(group, 1))))) == 0 })
	}
	commit("listed-group")
	r.transactor("listed-id", true, time.Minute)
	begin := func() *transactor {
		x := r.transactor("x", false, time.Minute)
		x.put(r, "t", "value")
		return x
	}
	topic, broker, partitions := kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, []int32{0}
	find := func(kind int8, key string) kmsg.Request {
		return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: key, CoordinatorKeys: []string{key}}
	}

	return []guardedAPI{
		needs("write topic t", produceRequest("t", -1, batchOf(nil, "value"))),
		needs("read topic t", fetch),
		needs("describe topic t", listOffsetsRequest("t", -1)),
		needs("describe topic t", metadataRequest("t")),
		needs("describe topic listed-topic", metadataRequest()).listing("listed-topic"),
		needs("describe topic t", &kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: "t"}}}),
		needs("describe topic listed-topic", kmsg.NewPtrDescribeTopicPartitionsRequest()).listing("listed-topic"),
		needs("describe topic t", &kmsg.OffsetForLeaderEpochRequest{Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: "t", Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}}},
		}}),
		needs("idempotent_write cluster", kmsg.NewPtrInitProducerIDRequest()).or("write topic *"),
		needsFresh("create topic made", func() kmsg.Request {
			r.call(&kmsg.DeleteTopicsRequest{TopicNames: []string{"made"}})
			return &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "made", NumPartitions: 1, ReplicationFactor: 1}}}
		}).or("create cluster"),
		needsFresh("delete topic doomed", func() kmsg.Request {
			return &kmsg.DeleteTopicsRequest{TopicNames: []string{"doomed"}, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: r.createTopic("doomed", 1)}}}
		}),
		needs("alter topic t", &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 2}}}),
		needs("delete topic t", &kmsg.DeleteRecordsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: "t", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{}}},
		}}),
		needs("describe_configs topic t", &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: topic, ResourceName: "t"}}}),
		needs("describe_configs cluster", &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: broker, ResourceName: "1"}}}),
		needs("alter_configs topic t", &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: topic, ResourceName: "t"}}}),
		needs("alter_configs topic t", &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: topic, ResourceName: "t"}}}),
		needs("alter_configs cluster", &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: broker, ResourceName: "1"}}}),

		needs("describe cluster", kmsg.NewPtrDescribeClusterRequest()).or("all cluster", "describe topic *", "describe group *", "describe transactional_id *"),
		needs("describe cluster", &kmsg.DescribeQuorumRequest{}),
		needs("describe cluster", &kmsg.DescribeLogDirsRequest{}).listing("listed-topic"),
		needs("alter cluster", &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: "t", Partitions: partitions}}}).ending(kerr.ElectionNotNeeded),
		needs("alter cluster", &kmsg.AlterPartitionAssignmentsRequest{}),
		needs("describe cluster", &kmsg.ListPartitionReassignmentsRequest{}),
		needs("alter cluster", &kmsg.UnregisterBrokerRequest{BrokerID: 9}).ending(kerr.BrokerIDNotRegistered),

		needs("describe group g", find(0, "g")),
		needs("read group joined", groupJoin("joined")).ending(kerr.MemberIDRequired),
		needs("read group g", &kmsg.SyncGroupRequest{Group: "g", MemberID: "m", ProtocolType: new("consumer"), Protocol: new("range")}).ending(kerr.UnknownMemberID),
		needs("read group g", &kmsg.HeartbeatRequest{Group: "g", MemberID: "m"}).ending(kerr.UnknownMemberID),
		needs("read group g", &kmsg.LeaveGroupRequest{Group: "g", MemberID: "m", Members: []kmsg.LeaveGroupRequestMember{{MemberID: "m"}}}).ending(kerr.UnknownMemberID),
		needs("read group g, read topic t", commitInT("g", 1)),
		needs("describe group g, describe topic "+groupTopic, groupFetch("g")),
		needsFresh("delete group g, read topic t", func() kmsg.Request {
			commit("g")
			return &kmsg.OffsetDeleteRequest{Group: "g", Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "t", Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}}}
		}),
		needs("describe group g", &kmsg.DescribeGroupsRequest{Groups: []string{"g"}}),
		needs("describe group listed-group", &kmsg.ListGroupsRequest{}).or("describe cluster").listing("listed-group"),
		needsFresh("delete group g", func() kmsg.Request {
			commit("g")
			return &kmsg.DeleteGroupsRequest{Groups: []string{"g"}}
		}),

		needs("describe transactional_id x", find(1, "x")),
		needs("write transactional_id x", &kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}),
		needsFresh("write transactional_id x, write topic t", func() kmsg.Request { return begin().produceRequest("t", "more") }),
		needsFresh("write transactional_id x, write topic t", func() kmsg.Request {
			x := begin()
			return &kmsg.AddPartitionsToTxnRequest{
				TransactionalID: "x", ProducerID: x.producer, ProducerEpoch: x.epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t", Partitions: partitions}},
			}
		}),
		needsFresh("write transactional_id x, read group g", func() kmsg.Request {
			x := begin()
			return &kmsg.AddOffsetsToTxnRequest{TransactionalID: "x", ProducerID: x.producer, ProducerEpoch: x.epoch, Group: "g"}
		}),
		needsFresh("write transactional_id x, read group g, read topic t", func() kmsg.Request {
			x := begin()
			x.putOffset(1)
			return x.offsetRequest(2)
		}),
		needsFresh("write transactional_id x", func() kmsg.Request { return begin().endRequest(true) }),
		needsFresh("alter cluster", func() kmsg.Request {
			x := begin()
			return &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: x.producer, ProducerEpoch: x.epoch, CoordinatorEpoch: 99, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: partitions}},
			}}}
		}).or("cluster_action cluster"),
		needs("read topic t", &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: partitions}}}),
		needs("describe transactional_id x", &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}}),
		needs("describe transactional_id listed-id", kmsg.NewPtrListTransactionsRequest()).listing("listed-id"),

		needs("describe cluster", &kmsg.DescribeUserSCRAMCredentialsRequest{}),
		needs("alter cluster", &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{r.password("new", "secret")}}),
		needs("describe cluster", everyACL()),
		needs("alter cluster", r.aclRequest("allow new read topic t")),
		needs("alter cluster", aclsOf("new")),
		needs("describe_configs cluster", &kmsg.DescribeClientQuotasRequest{}),
	}
}

func TestEveryAdvertisedAPIRefusesStrangersAndClientsWithoutTheACL(t *testing.T) {
	r := newGuardedRig(t)
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	r.ctx = ctx
	r.addUsers("nobody", "ann")
	advertised := map[int16]kmsg.ApiVersionsResponseApiKey{}
	for _, api := range r.stranger().call(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		advertised[api.ApiKey] = api
	}
	// These three are how a client signs in.
	covered := []int16{kmsg.ApiVersions.Int16(), kmsg.SASLHandshake.Int16(), kmsg.SASLAuthenticate.Int16()}

	for _, api := range guardedAPIs(r) {
		req := api.request()
		covered = append(covered, req.Key())
		api.check(r, req, advertised[req.Key()])
	}

	page, err := os.ReadFile("../docs/security/acls.md")
	r.ok(err)
	for key := range advertised {
		if !slices.Contains(covered, key) {
			t.Errorf("%s is advertised, but has no row in guardedAPIs", kmsg.NameForKey(key))
		}
		if !bytes.Contains(page, []byte(kmsg.NameForKey(key))) {
			t.Errorf("docs/security/acls.md does not say what %s needs", kmsg.NameForKey(key))
		}
	}
}

func (a guardedAPI) check(r *rig, req kmsg.Request, versions kmsg.ApiVersionsResponseApiKey) {
	name := kmsg.NameForKey(req.Key())
	// Ann stays connected while her ACLs change.
	ann, nobody := r.as("ann").dial(), r.as("nobody").dial()
	defer ann.Close()
	defer nobody.Close()
	give := func(allowed, denied []string) {
		r.succeeds(aclsOf("ann"))
		var acls []string
		for _, permission := range allowed {
			acls = append(acls, "allow ann "+permission)
		}
		for _, permission := range denied {
			acls = append(acls, "deny ann "+permission)
		}
		r.addACLs(acls...)
	}
	first := versions.MinVersion
	if oldest := map[string]int16{"FindCoordinator": 1, "Produce": 3}[name]; strings.Contains(a.needs[0], "transactional_id") {
		first = max(first, oldest) // It has no field for one before that.
	}
	refused := func(w *wire, lacking string) {
		before := r.configuration()
		for version := first; version <= versions.MaxVersion; version++ {
			req.SetVersion(version)
			if err := a.refusedIn(w.ask(req), lacking); err != nil {
				r.t.Errorf("%s version %d without %q: %v", name, version, lacking, err)
			}
		}
		r.equal(name+": the configuration after refusals", r.configuration(), before)
	}

	for version := versions.MinVersion; version <= versions.MaxVersion; version++ {
		req.SetVersion(version)
		before := r.Stats().Refusals["sign_in"]
		w := r.stranger().dial()
		w.send(req)
		w.closedByBroker()
		w.Close()
		r.eventually(name+" is refused for want of signing in", func() bool { return r.Stats().Refusals["sign_in"] == before+1 })
	}
	refused(nobody, a.needs[0])
	for _, lacking := range a.needs {
		give([]string{"all topic *", "all group *", "all transactional_id *", "all cluster"}, append([]string{lacking}, a.instead...))
		refused(ann, lacking)
	}

	for i, enough := range slices.AppendSeq([][]string{a.needs}, slices.Chunk(a.instead, 1)) {
		if give(enough, nil); i > 0 {
			req = a.request()
		}
		req.SetVersion(versions.MaxVersion)
		resp := ann.ask(req)
		if err := errors.Join(errorCodes(reflect.ValueOf(resp))...); !errors.Is(err, a.served) || !bytes.Contains(resp.AppendTo(nil), []byte(a.lists)) {
			r.t.Errorf("%s with %q: got %v, want %v, listing %q", name, enough, err, a.served, a.lists)
		}
	}
}

// configuration sums up what clients can change in the metadata.
func (r *rig) configuration() string {
	state := r.node.Metadata()
	text := fmt.Sprintf("%p", state.Access())
	for _, t := range state.Topics() {
		text += fmt.Sprint(" ", t.Name, len(t.Partitions), t.Configs)
	}
	return text
}

// refusedIn says why a response is not the refusal of a client that lacks a permission.
func (a guardedAPI) refusedIn(resp kmsg.Response, lacking string) error {
	if a.lists != "" {
		if bytes.Contains(resp.AppendTo(nil), []byte(a.lists)) {
			return fmt.Errorf("it lists %s", a.lists)
		}
		return nil
	}
	want := map[string]error{
		"topic": kerr.TopicAuthorizationFailed, "group": kerr.GroupAuthorizationFailed,
		"transactional_id": kerr.TransactionalIDAuthorizationFailed, "cluster": kerr.ClusterAuthorizationFailed,
	}[strings.Fields(lacking)[1]]
	got := errorCodes(reflect.ValueOf(resp))
	if len(got) == 0 || slices.ContainsFunc(got, func(err error) bool { return !errors.Is(err, want) }) {
		return fmt.Errorf("got %v, want %w", got, want)
	}
	return nil
}
