package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/settings"
)

// Limits on the size of a request. Decoding can take many times a request's
// size in memory, so each API gets only what an honest client needs.
const (
	smallRequest = 64 << 10
	largeRequest = 2 << 20
)

// table lists what the server answers. ApiVersions advertises exactly this.
func (s *Server) table(limits *settings.Broker) []api {
	return []api{
		{key: kmsg.Produce, minVersion: 0, maxVersion: 12, maxBytes: limits.MaxRequestBytes},
		handle(4, 13, largeRequest, s.fetch),
		handle(1, 7, largeRequest, s.listOffsets),
		handle(0, 12, largeRequest, s.metadata),
		handle(0, 0, largeRequest, s.describeTopicPartitions),
		handle(0, 4, smallRequest, s.apiVersions),
		handle(0, 4, largeRequest, s.offsetForLeaderEpoch),
		handle(0, 5, smallRequest, s.initProducerID),
		handle(0, 7, largeRequest, s.createTopics),
		handle(0, 6, largeRequest, s.deleteTopics),
		handle(0, 3, largeRequest, s.createPartitions),
		handle(0, 2, largeRequest, s.deleteRecords),
		handle(0, 4, largeRequest, s.describeConfigs),
		handle(0, 2, largeRequest, s.alterConfigs),
		handle(0, 1, largeRequest, s.incrementalAlterConfigs),

		handle(0, 2, smallRequest, s.describeCluster),
		handle(0, 1, smallRequest, s.describeQuorum),
		handle(0, 4, largeRequest, s.describeLogDirs),
		handle(0, 2, largeRequest, s.electLeaders),
		handle(0, 0, largeRequest, s.alterPartitionAssignments),
		handle(0, 0, largeRequest, s.listPartitionReassignments),
		handle(0, 0, smallRequest, s.unregisterBroker),

		handle(0, 4, largeRequest, s.findCoordinator),
		handle(0, 9, largeRequest, s.joinGroup),
		handle(0, 5, largeRequest, s.syncGroup),
		handle(0, 4, smallRequest, s.heartbeat),
		handle(0, 5, largeRequest, s.leaveGroup),
		handle(2, 8, largeRequest, s.offsetCommit),
		handle(1, 8, largeRequest, s.offsetFetch),
		handle(0, 0, largeRequest, s.offsetDelete),
		handle(0, 5, largeRequest, s.describeGroups),
		handle(0, 5, smallRequest, s.listGroups),
		handle(0, 2, largeRequest, s.deleteGroups),

		handle(0, 3, largeRequest, s.addPartitionsToTxn),
		handle(0, 4, smallRequest, s.addOffsetsToTxn),
		handle(0, 5, largeRequest, s.txnOffsetCommit),
		handle(0, 5, smallRequest, s.endTxn),
		handle(1, 1, smallRequest, s.writeTxnMarkers),
		handle(0, 0, largeRequest, s.describeProducers),
		handle(0, 0, largeRequest, s.describeTransactions),
		handle(0, 2, smallRequest, s.listTransactions),

		handle(0, 1, greetingRequest, s.saslHandshake),
		handle(0, 2, greetingRequest, s.saslAuthenticate),
		handle(0, 0, largeRequest, s.describeUserSCRAMCredentials),
		handle(0, 0, largeRequest, s.alterUserSCRAMCredentials),
		handle(0, 3, smallRequest, s.describeACLs),
		handle(0, 3, largeRequest, s.createACLs),
		handle(0, 3, largeRequest, s.deleteACLs),
		handle(0, 1, smallRequest, s.describeClientQuotas),
	}
}

func (s *Server) index(limits *settings.Broker) map[kmsg.Key]api {
	apis := map[kmsg.Key]api{}
	for _, a := range s.table(limits) {
		apis[a.key] = a
	}
	return apis
}

// api is one row of the table.
type api struct {
	key                    kmsg.Key
	minVersion, maxVersion int16
	maxBytes               int
	// handler is nil for Produce, which a connection runs in two steps.
	handler func(context.Context, client, kmsg.Request) kmsg.Response
}

// handle makes a row for the API whose request type fn takes.
//
// A connection runs one handler at a time, in order. A handler may block until
// ctx ends, which it does when the client leaves or the server closes, and may
// keep the request's byte slices. The server sets the response's version.
func handle[Req kmsg.Request](minVersion, maxVersion int16, maxBytes int, fn func(context.Context, client, Req) kmsg.Response) api {
	var zero Req
	return api{
		key:        kmsg.Key(zero.Key()),
		minVersion: minVersion,
		maxVersion: maxVersion,
		maxBytes:   maxBytes,
		handler: func(ctx context.Context, from client, req kmsg.Request) kmsg.Response {
			return fn(ctx, from, req.(Req))
		},
	}
}
