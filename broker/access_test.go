package broker

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/settings"
)

func TestAnExactlyOnceApplicationRunsOnTheDocumentedACLs(t *testing.T) {
	r := newGuardedRig(t)
	r.createTopic("in", 1)
	r.createTopic("out", 1)
	r.write("in", "value")
	r.addUsers("app")
	r.addACLs("allow app read topic in", "allow app read group g", "allow app write topic out", "allow app write transactional_id app-*")

	session, err := kgo.NewGroupTransactSession(kgo.SeedBrokers(r.Addr()), kgo.SASL(everyMechanism("app", goodPassword)[0]),
		kgo.ConsumerGroup("g"), kgo.ConsumeTopics("in"), kgo.TransactionalID("app-1"))
	r.ok(err)
	defer session.Close()
	polled := session.PollRecords(r.ctx, 1)
	r.ok(polled.Err())
	r.ok(session.Begin())
	r.ok(session.ProduceSync(r.ctx, &kgo.Record{Topic: "out", Value: polled.Records()[0].Value}).FirstErr())
	committed, err := session.End(r.ctx, kgo.TryCommit)
	r.ok(err)
	r.equal("committed", committed, true)
	r.eventually("the record is readable", func() bool { return fmt.Sprint(r.committedValues("out")) == "[value]" })
}

func TestARevocationReachesAFetchThatIsWaiting(t *testing.T) {
	for name, revoke := range map[string]func(*rig){
		"the ACL is deleted":  func(r *rig) { r.succeeds(aclsOf("ann")) },
		"a denial is added":   func(r *rig) { r.addACLs("deny * read topic t") },
		"the user is deleted": func(r *rig) { r.deleteUser("ann") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newGuardedRig(t)
			r.createTopic("t", 1)
			r.addUsers("ann")
			r.addACLs("allow ann read topic t")
			w, fetch := r.as("ann").dial(), fetchRequest("t", 0, patience)
			w.send(fetch)
			r.eventually("the fetch has begun", func() bool { return goroutinesIn("kafka.(*Server).fetch") > 0 })
			revoke(r)
			r.write("t", "not for her")
			got := fetchedFrom(w.receive(fetch))
			r.code("fetch", got.ErrorCode, kerr.TopicAuthorizationFailed)
			r.equal("bytes", len(got.RecordBatches), 0)
		})
	}
}

func TestAConnectionEndsWithItsPassword(t *testing.T) {
	r := newGuardedRig(t, "super.users=ann;bob;cyd")
	r.addUsers("ann", "bob", "cyd")
	ann, bob, cyd := r.as("ann").dial(), r.as("bob").dial(), r.as("cyd").dial()

	r.deleteUser("ann")
	r.addUsers("ann") // A new user of the same name does not inherit the connection.
	// Bob is told that his change has been made.
	changed := bob.ask(&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{r.password("bob", "new")}})
	r.equal("errors", errorCodes(reflect.ValueOf(changed)), "[]")
	for _, w := range []*wire{ann, bob} {
		w.send(metadataRequest())
		w.closedByBroker()
	}
	r.logged("user ann has been deleted, or has a new password")
	cyd.ask(metadataRequest())
	r.stranger().dial().mustSignIn("bob", "new")
}

func TestARequestIsServedAsFarAsItIsAllowedAndRevealsNoMore(t *testing.T) {
	r := newGuardedRig(t)
	r.createTopic("t", 1)
	hiddenID := r.createTopic("hidden", 1)
	r.addUsers("ann")
	r.addACLs("allow ann read topic t", "allow ann all group g", "allow ann write topic new-*", "allow ann create topic new-made", "allow ann describe transactional_id x")
	ann, denied := r.as("ann"), kerr.TopicAuthorizationFailed
	hides := func(resp kmsg.Response) {
		t.Helper()
		if bytes.Contains(resp.AppendTo(nil), []byte("hidden")) {
			t.Errorf("%T names a topic that the client may not see", resp)
		}
	}

	ask := metadataRequest("hidden", "absent", "new-not-made", "new-made", "t")
	ask.AllowAutoTopicCreation, ask.IncludeTopicAuthorizedOperations = true, true
	described := ann.answers(ask, denied, denied, denied).(*kmsg.MetadataResponse)
	r.equal("topics", len(r.node.Metadata().Topics()), 3)
	r.equal("her operations", described.Topics[4].AuthorizedOperations, 1<<auth.Read|1<<auth.Describe)
	hides(ann.answers(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: hiddenID}}}, denied))
	hides(ann.answers(&kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: hiddenID}}}, denied))
	r.logged("user ann at 127.0.0.1 is not allowed DESCRIBE on topic hidden")

	r.deleteTopic("new-made")
	made := ann.tryCreateTopic("new-made", 1)
	r.equal("a new topic's error and configs", fmt.Sprint(made.ErrorCode, made.ConfigErrorCode, len(made.Configs)), fmt.Sprint(0, denied.Code, 0))

	commit := func(offset int64) kmsg.Request {
		req := commitInT("g", offset)
		req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: "hidden", Partitions: req.Topics[0].Partitions})
		return req
	}
	r.eventually("a commit succeeds", func() bool { return len(errorCodes(reflect.ValueOf(r.call(commit(1))))) == 0 })
	ann.answers(commit(2), denied)
	all := &kmsg.OffsetFetchRequest{Version: 7, Group: "g"}
	offsets := r.succeeds(all).(*kmsg.OffsetFetchResponse).Topics
	r.equal("offsets of hidden and t", []int64{offsets[0].Partitions[0].Offset, offsets[1].Partitions[0].Offset}, "[1 2]")
	hides(ann.succeeds(all))

	r.transactor("x", true, time.Minute).put(r, "hidden", "value")
	hides(ann.succeeds(&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"x"}}))
}

func TestUsersAreChangedOneByOneAndWhole(t *testing.T) {
	r := newGuardedRig(t)
	good := r.password("good", goodPassword)
	req := &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "half", Mechanism: 2}}}
	want := []error{kerr.ResourceNotFound, kerr.DuplicateResource}
	for _, good.Name = range []string{"half", "twice", "twice", "good"} {
		req.Upsertions = append(req.Upsertions, good)
	}
	type upsertion = kmsg.AlterUserSCRAMCredentialsRequestUpsertion
	for i, spoil := range []func(*upsertion){
		func(u *upsertion) { u.Name = "" },
		func(u *upsertion) { u.Name = auth.BuiltinUser },
		func(u *upsertion) { u.Name = "*" },
		func(u *upsertion) { u.Name = "not \xff text" },
		func(u *upsertion) { u.Iterations = 4095 },
		func(u *upsertion) { u.Iterations = 16385 },
		func(u *upsertion) { u.Salt = nil },
		func(u *upsertion) { u.Mechanism = 2 }, // for which the password is too short
	} {
		bad := good
		bad.Name = fmt.Sprint("bad", i)
		spoil(&bad)
		req.Upsertions, want = append(req.Upsertions, bad), append(want, kerr.UnacceptableCredential)
	}
	r.answers(req, want...)

	users := r.succeeds(&kmsg.DescribeUserSCRAMCredentialsRequest{}).(*kmsg.DescribeUserSCRAMCredentialsResponse).Results
	r.equal("users", fmt.Sprint(len(users), " ", users[0].User, " ", users[0].CredentialInfos[0].Iterations), "1 good 4096")
	r.answers(&kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: "half"}}}, kerr.ResourceNotFound)
}

func TestACLsAreCheckedListedAndDeletedByFilter(t *testing.T) {
	r := newGuardedRig(t)
	r.addACLs("allow ann read topic logs", "allow ann read topic logs", "deny bob write topic logs 10.0.0.0/8", "allow ann read topic lo*",
		"allow bob all topic *", "allow ann read topic other", "allow ann read group logs")
	for _, wrong := range []string{
		"any ann read topic t", "allow ann any topic t", "allow ann read any t", "allow ann read delegation_token t",
		"allow ann alter cluster mine", "deny ann read topic a*b", "deny ann read topic **", "deny ann read topic t localhost",
	} {
		r.answers(r.aclRequest(wrong), kerr.InvalidRequest)
	}
	bare := r.aclRequest("allow ann read topic t")
	bare.Creations[0].Principal = "ann"
	r.answers(bare, kerr.InvalidRequest)
	r.answers(&kmsg.DescribeACLsRequest{Version: 3}, kerr.InvalidRequest)
	r.answers(&kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{}}}, kerr.InvalidRequest)

	list := func(pattern kmsg.ACLResourcePatternType, name *string) (found []string) {
		req := everyACL()
		req.ResourceType, req.ResourcePatternType, req.ResourceName = kmsg.ACLResourceTypeTopic, pattern, name
		for _, resource := range r.succeeds(req).(*kmsg.DescribeACLsResponse).Resources {
			found = append(found, fmt.Sprint(resource.ResourceName, ":", len(resource.ACLs)))
		}
		return found
	}
	r.equal("all", list(kmsg.ACLResourcePatternTypeAny, nil), "[*:1 lo:1 logs:2 other:1]")
	r.equal("named", list(kmsg.ACLResourcePatternTypeAny, new("logs")), "[logs:2]")
	r.equal("prefixed", list(kmsg.ACLResourcePatternTypePrefixed, nil), "[lo:1]")
	r.equal("matching", list(kmsg.ACLResourcePatternTypeMatch, new("logs")), "[*:1 lo:1 logs:2]")

	r.equal("deleted", len(r.succeeds(aclsOf("ann")).(*kmsg.DeleteACLsResponse).Results[0].MatchingACLs), 4)
	r.logged(`msg="deleted an ACL" by=__logchute client=127.0.0.1 acl="ALLOW User:ann at * READ on PREFIXED TOPIC lo"`)
	r.restart()
	r.equal("left", list(kmsg.ACLResourcePatternTypeMatch, nil), "[*:1 logs:1]")
}

func TestNoClientWritesToInternalTopicsOrActsAsABroker(t *testing.T) {
	for name, r := range map[string]*rig{"without authentication": newRig(t), "as a super user": newGuardedRig(t)} {
		t.Log(name)
		r.createTopic("t", 1)
		x := r.transactor("x", false, time.Minute)
		x.putOffset(1)
		for _, topic := range []string{controller.OffsetsTopic, controller.TransactionsTopic} {
			invalid, all := kerr.InvalidTopicException, []int32{0}
			r.answers(produceRequest(topic, -1, batchOf(nil, "forged")), invalid)
			r.answers(x.produceRequest(topic, "forged"), invalid)
			r.equal("adding it to a transaction", x.add(topic), []int16{kerr.TopicAuthorizationFailed.Code})
			r.answers(&kmsg.DeleteTopicsRequest{TopicNames: []string{topic}}, invalid)
			r.answers(&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 99}}}, invalid)
			r.answers(&kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
				{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: -1}}},
			}}, kerr.PolicyViolation)
			r.answers(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}}, kerr.InvalidConfig)
			r.answers(&kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
				ProducerID: x.producer, ProducerEpoch: x.epoch, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: all}},
			}}}, kerr.ClusterAuthorizationFailed)
		}
		for _, key := range []kmsg.Key{kmsg.LeaderAndISR, kmsg.StopReplica, kmsg.UpdateMetadata, kmsg.AlterPartition, kmsg.BrokerRegistration, kmsg.BrokerHeartbeat, kmsg.Vote, kmsg.Envelope} {
			w := r.dial()
			w.send(key.Request())
			w.closedByBroker()
			r.logged("(" + key.Name() + ") is not served")
		}
	}
}

func TestAFetchInAFollowersNameCommitsNothing(t *testing.T) {
	c := newCluster(t, 3)
	c.place("t", []int32{1, 2}, "min.insync.replicas=2")
	leader := c.leader("t")
	leader.write("t", "committed")
	_, release := c.nodes[2].holdSyncs()
	defer release()
	c.code("produce", producedTo(leader.call(produceRequest("t", 1, batchOf(nil, "only on the leader")))).ErrorCode, nil)

	for offset, want := range []string{"[committed]", "[]", "[]"} {
		req := fetchRequest("t", int64(offset), 0)
		req.ReplicaID = 2
		c.equal("records", c.decode(fetchedFrom(leader.call(req)).RecordBatches), want)
	}
	c.equal("the high watermark", leader.listOffset("t", -1).Offset, 1)
}

func TestUsersAndACLsHoldOnEveryNodeAndOutliveTheController(t *testing.T) {
	c, folder := emptyCluster(t), newKeys(t)
	for id := int32(1); id <= 3; id++ {
		n := c.define(id)
		n.cfg.Keys, n.cfg.Auth = folder(id), true
		c.boot(id)
		n.beBuiltin()
	}
	c.settled()
	allowed := func(want bool) {
		t.Helper()
		for _, id := range c.running() {
			c.eventually(fmt.Sprint("broker ", id, " agrees"), func() bool {
				n := c.nodes[id]
				return len(n.node.Cluster().State().Access().Credentials()) == 1 && want == (n.as("ann").call(everyACL()).(*kmsg.DescribeACLsResponse).ErrorCode == 0)
			})
		}
	}
	c.nodes[2].addUsers("ann")
	c.nodes[3].addACLs("allow ann describe cluster")
	allowed(true)
	// One node's built-in user is every node's.
	c.nodes[3].stranger().dial().mustSignIn(auth.BuiltinUser, c.nodes[2].Credentials().Password)

	first := c.quorum().LeaderID
	c.halt(first)
	c.any().succeeds(aclsOf("ann"))
	allowed(false)
	c.boot(first)
	c.nodes[first].as("ann").answers(everyACL(), kerr.ClusterAuthorizationFailed)
}

func TestPartitionsBeyondTheLimitAreRefusedBeforeAnyIsMade(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 2)
	for _, count := range []int32{settings.MaxPartitions - 1, 1<<31 - 1} {
		refused := r.tryCreateTopic("huge", count)
		r.code("create", refused.ErrorCode, kerr.InvalidPartitions)
		if !strings.Contains(*refused.ErrorMessage, "at most 20000 partitions and has 2") {
			t.Errorf("the refusal says: %s", *refused.ErrorMessage)
		}
	}
	r.answers(&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: settings.MaxPartitions + 1}}}, kerr.InvalidPartitions)
	r.equal("partitions", r.node.Metadata().PartitionCount(), 2)
}
