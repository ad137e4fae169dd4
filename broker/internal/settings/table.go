package settings

import (
	"math"
	"slices"
	"time"
)

// The settings whose defaults yield to the size of the cluster or the machine.
const (
	replicasName    = "default.replication.factor"
	minISRName      = "min.insync.replicas"
	connectionsName = "max.connections"
)

// row is one setting, bound to the field that holds its value.
type row struct {
	broker   string // its name on the broker
	topic    string // its name on a topic, if a topic can override it
	coarser  []unit // other names on the broker, for larger units of time; finest first
	fallback string
	field    field
	doc      string
}

func table(b *Broker, t *Topic) []row {
	return slices.Concat(topicRows(t), brokerRows(b), limitRows(&b.Limits))
}

func topicRows(t *Topic) []row {
	return []row{{
		broker: "log.cleanup.policy", topic: "cleanup.policy",
		fallback: "delete", field: flags(map[string]*bool{"delete": &t.Delete, "compact": &t.Compact}),
		doc: "Whether old records are deleted, compacted by key, or both.",
	}, {
		broker: "log.retention.ms", topic: "retention.ms",
		coarser:  []unit{{"log.retention.minutes", time.Minute}, {"log.retention.hours", time.Hour}},
		fallback: "604800000", field: duration(&t.Retention, time.Millisecond, -1),
		doc: "The age at which a segment is deleted; -1 for never.",
	}, {
		broker: "log.retention.bytes", topic: "retention.bytes",
		fallback: "-1", field: number(&t.RetentionBytes, -1, math.MaxInt64),
		doc: "The size of a partition above which its oldest segments are deleted; -1 for no limit.",
	}, {
		broker: "log.segment.bytes", topic: "segment.bytes",
		fallback: "1073741824", field: number(&t.SegmentBytes, 1024, math.MaxInt32),
		doc: "The size at which a new segment starts.",
	}, {
		broker: "log.roll.ms", topic: "segment.ms",
		coarser:  []unit{{"log.roll.hours", time.Hour}},
		fallback: "604800000", field: duration(&t.SegmentAge, time.Millisecond, 1),
		doc: "The age at which a new segment starts.",
	}, {
		broker: "log.cleaner.delete.retention.ms", topic: "delete.retention.ms",
		fallback: "86400000", field: duration(&t.TombstoneRetention, time.Millisecond, 0),
		doc: "How long compaction keeps a tombstone.",
	}, {
		broker: "log.cleaner.min.compaction.lag.ms", topic: "min.compaction.lag.ms",
		fallback: "0", field: duration(&t.MinCompactionLag, time.Millisecond, 0),
		doc: "The age below which a record is not compacted.",
	}, {
		broker: "log.cleaner.min.cleanable.ratio", topic: "min.cleanable.dirty.ratio",
		fallback: "0.5", field: ratio(&t.MinDirtyRatio),
		doc: "The share of a log that must be new before it is compacted again.",
	}, {
		broker: "message.max.bytes", topic: "max.message.bytes",
		fallback: "1048588", field: number(&t.MaxMessageBytes, 1, math.MaxInt32),
		doc: "The largest record batch accepted, as sent.",
	}, {
		broker: minISRName, topic: minISRName,
		fallback: "2", field: number(&t.minISR, 1, math.MaxInt16),
		doc: "The number of replicas that must be in sync for a write with acks=all. Unless set, it is 1 below three replicas.",
	}, {
		broker: "unclean.leader.election.enable", topic: "unclean.leader.election.enable",
		fallback: "false", field: boolean(&t.UncleanElections),
		doc: "Whether a replica that may lack committed records leads when no other can.",
	}, {
		broker: "log.message.timestamp.type", topic: "message.timestamp.type",
		fallback: "CreateTime", field: choice(&t.LogAppendTime, map[string]bool{"CreateTime": false, "LogAppendTime": true}),
		doc: "Whether a record keeps its producer's timestamp or gets the broker's.",
	}, {
		broker: "compression.type", topic: "compression.type",
		fallback: "producer", field: choice(new(bool), map[string]bool{"producer": true}),
		doc: "Batches are stored as their producer compressed them.",
	}}
}

func brokerRows(b *Broker) []row {
	g, r, t := &b.Groups, &b.Replication, &b.Transactions
	return []row{{
		broker: "num.partitions", fallback: "1", field: number(&b.NumPartitions, 1, MaxPartitions),
		doc: "The partitions of a topic that does not say.",
	}, {
		broker: replicasName, fallback: "3", field: number(&b.replicas, 1, math.MaxInt16),
		doc: "The replicas of a topic that does not say. Unless set, it is no more than there are brokers.",
	}, {
		broker: "broker.session.timeout.ms", fallback: "3000", field: duration(&r.SessionTimeout, time.Millisecond, 1000),
		doc: "How long the controller waits for a silent broker before it moves its leaderships.",
	}, {
		broker: "replica.lag.time.max.ms", fallback: "10000", field: duration(&r.MaxLag, time.Millisecond, 1000),
		doc: "How far behind its leader a follower may fall before it leaves the ISR.",
	}, {
		broker: "auto.leader.rebalance.enable", fallback: "true", field: boolean(&r.ReturnLeaders),
		doc: "Whether partitions return to their preferred leaders.",
	}, {
		broker: "leader.imbalance.check.interval.seconds", fallback: "5", field: duration(&r.ReturnAfter, time.Second, 0),
		doc: "How long a broker is in service before its partitions return to it.",
	}, {
		broker: "auto.create.topics.enable", fallback: "true", field: boolean(&b.AutoCreateTopics),
		doc: "Whether a missing topic is created for a client that allows it.",
	}, {
		broker: "socket.request.max.bytes", fallback: "104857600", field: number(&b.MaxRequestBytes, 1024, 1<<30),
		doc: "The largest produce request.",
	}, {
		broker: "fetch.max.bytes", fallback: "57671680", field: number(&b.MaxFetchBytes, 1024, 1<<30),
		doc: "The most record bytes in a fetch response, unless its first batch is larger.",
	}, {
		broker: "log.retention.check.interval.ms", fallback: "300000", field: duration(&b.RetentionCheckInterval, time.Millisecond, 1),
		doc: "How often retention and compaction run.",
	}, {
		broker: "producer.id.expiration.ms", fallback: "86400000", field: duration(&b.ProducerExpiry, time.Millisecond, 1),
		doc: "How long a partition remembers an idle idempotent producer.",
	}, {
		broker: "group.initial.rebalance.delay.ms", fallback: "0", field: duration(&g.InitialRebalanceDelay, time.Millisecond, 0),
		doc: "How long an empty group waits for more members before its first rebalance.",
	}, {
		broker: "group.min.session.timeout.ms", fallback: "6000", field: duration(&g.MinSessionTimeout, time.Millisecond, 1),
		doc: "The shortest session timeout that a member may ask for.",
	}, {
		broker: "group.max.session.timeout.ms", fallback: "1800000", field: duration(&g.MaxSessionTimeout, time.Millisecond, 1),
		doc: "The longest session timeout that a member may ask for.",
	}, {
		broker: "offsets.retention.minutes", fallback: "10080", field: duration(&g.OffsetsRetention, time.Minute, 1),
		doc: "How long an empty group keeps its committed offsets.",
	}, {
		broker: "offsets.topic.num.partitions", fallback: "4", field: number(&g.OffsetsTopicPartitions, 1, MaxPartitions),
		doc: "The partitions that __consumer_offsets is created with.",
	}, {
		broker: "offset.metadata.max.bytes", fallback: "4096", field: number(&g.MaxOffsetMetadataBytes, 0, math.MaxInt16),
		doc: "The most metadata stored with a committed offset.",
	}, {
		broker: "transaction.max.timeout.ms", fallback: "900000", field: duration(&t.MaxTimeout, time.Millisecond, 1),
		doc: "The longest transaction timeout that a producer may ask for.",
	}, {
		broker: "transactional.id.expiration.ms", fallback: "604800000", field: duration(&t.IDExpiry, time.Millisecond, 1),
		doc: "How long an idle transactional id is remembered.",
	}, {
		broker: "transaction.state.log.num.partitions", fallback: "4", field: number(&t.TopicPartitions, 1, MaxPartitions),
		doc: "The partitions that __transaction_state is created with.",
	}, {
		broker: "super.users", field: users(&b.Security.SuperUsers),
		doc: "The users who need no ACL, such as User:ann;User:bob.",
	}, {
		broker:   "socket.connection.setup.timeout.ms",
		fallback: "30000", field: duration(&b.Security.SetupTimeout, time.Millisecond, 1),
		doc: "How long a new connection has to finish its TLS handshake and sign in.",
	}}
}

func limitRows(l *Limits) []row {
	return []row{{
		broker: connectionsName, fallback: "20000", field: number(&l.connections, 1, math.MaxInt32),
		doc: "The most client connections. Unless set, it is no more than three quarters of the limit on open files.",
	}, {
		broker: "max.connections.per.ip", fallback: "2147483647", field: number(&l.ConnectionsPerIP, 1, math.MaxInt32),
		doc: "The most connections from one address.",
	}, {
		broker: "queued.max.request.bytes", fallback: "268435456", field: number(&l.RequestMemory, 1<<20, math.MaxInt64),
		doc: "The most bytes of requests that are held at once. Further requests wait in their sockets.",
	}, {
		broker: "message.max.decompressed.bytes", fallback: "134217728", field: number(&l.DecompressedBytes, 8<<20, 128<<20),
		doc: "The most that a compressed record batch may expand to.",
	}, {
		broker: "connections.max.idle.ms", fallback: "600000", field: duration(&l.Idle, time.Millisecond, 1),
		doc: "How long a connection stays open with no request to answer.",
	}, {
		broker: "socket.transfer.timeout.ms", fallback: "60000", field: duration(&l.Transfer, time.Millisecond, 1),
		doc: "How long a client may take to send one request, or to read one response.",
	}}
}
