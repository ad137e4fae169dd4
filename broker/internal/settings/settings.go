// Package settings holds the one table of broker settings and topic configs,
// under Kafka's names, and parses, checks and describes them from it.
//
// It does no I/O and imports none of the broker's packages.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/internal/suggest"
)

// MaxPartitions is the most partitions that a cluster holds.
const MaxPartitions = 20_000

// Broker is a broker's settings. It does not change after [Parse].
type Broker struct {
	NumPartitions          int
	AutoCreateTopics       bool
	MaxRequestBytes        int
	MaxFetchBytes          int
	RetentionCheckInterval time.Duration
	ProducerExpiry         time.Duration
	Limits                 Limits
	Groups                 Groups
	Transactions           Transactions
	Replication            Replication
	Security               Security

	replicas int              // see [Broker.Replicas]
	topic    Topic            // what a topic with no configs gets
	entries  map[string]Entry // by broker name
}

// Limits is the settings that bound what clients can take from a broker.
type Limits struct {
	connections       int // see [Broker.MaxConnections]
	ConnectionsPerIP  int
	RequestMemory     int64
	DecompressedBytes int
	Idle              time.Duration
	Transfer          time.Duration
}

// Replication is the settings that say when a broker or a replica has failed.
type Replication struct {
	SessionTimeout time.Duration
	MaxLag         time.Duration
	// ReturnLeaders hands a partition back to its preferred leader, once that
	// broker has been in service for ReturnAfter.
	ReturnLeaders bool
	ReturnAfter   time.Duration
}

// Security is the settings that say who is let in.
type Security struct {
	SuperUsers   []string // without "User:"
	SetupTimeout time.Duration
}

// Groups is the settings of the group coordinator.
type Groups struct {
	InitialRebalanceDelay  time.Duration
	MinSessionTimeout      time.Duration
	MaxSessionTimeout      time.Duration
	OffsetsRetention       time.Duration
	OffsetsTopicPartitions int
	MaxOffsetMetadataBytes int
}

// Transactions is the settings of the transaction coordinator.
type Transactions struct {
	MaxTimeout      time.Duration
	IDExpiry        time.Duration
	TopicPartitions int
}

// Topic is a topic's configs, with the broker's defaults for those it lacks.
type Topic struct {
	Delete, Compact    bool          // cleanup.policy
	Retention          time.Duration // negative for no limit
	RetentionBytes     int64         // negative for no limit
	SegmentBytes       int64
	SegmentAge         time.Duration
	TombstoneRetention time.Duration
	MinCompactionLag   time.Duration
	MinDirtyRatio      float64
	MaxMessageBytes    int
	LogAppendTime      bool
	UncleanElections   bool

	minISR      int
	minISRGiven bool
}

// MinISR is min.insync.replicas for a partition with that many replicas. Unless
// it was given, it asks no more than lets one of them be down.
func (t Topic) MinISR(replicas int) int {
	if t.minISRGiven {
		return t.minISR
	}
	return max(1, min(t.minISR, replicas-1))
}

// Replicas is default.replication.factor in a cluster of that many brokers.
// Unless it was given, it asks no more than they can hold.
func (b *Broker) Replicas(brokers int) int {
	if b.entries[replicasName].Source != FromDefault {
		return b.replicas
	}
	return min(b.replicas, brokers)
}

// MaxConnections is max.connections in a process that may open that many files.
// Unless it was given, it leaves a quarter of them for the logs.
func (b *Broker) MaxConnections(files int) int {
	if b.entries[connectionsName].Source != FromDefault {
		return b.Limits.connections
	}
	return min(b.Limits.connections, files-files/4)
}

// Source is where a value comes from. The numbers are the protocol's.
type Source int8

// A topic's own config overrides a broker setting, which overrides the default.
const (
	FromTopic   Source = 1
	FromBroker  Source = 4
	FromDefault Source = 5
)

// Entry describes one setting and its value.
type Entry struct {
	Name   string
	Value  string
	Source Source
	SetAs  string // the name that it has at its source
	Type   Type
	Doc    string
}

// Parse applies a broker's settings over the defaults, and reports every mistake.
func Parse(given map[string]string) (*Broker, error) {
	b := &Broker{entries: map[string]Entry{}}
	var names []string
	var errs []error
	for _, row := range table(b, &b.topic) {
		entry, err := row.resolve(given)
		b.entries[row.broker] = entry
		errs = append(errs, err)
		names = append(names, row.broker)
		for _, u := range row.coarser {
			names = append(names, u.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(names, name) {
			errs = append(errs, unknownSetting(name, names))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if b.Groups.MinSessionTimeout > b.Groups.MaxSessionTimeout {
		return nil, errors.New("group.min.session.timeout.ms is above group.max.session.timeout.ms")
	}
	return b, nil
}

// resolve sets the row's field from the finest of its names that is given.
func (r row) resolve(given map[string]string) (Entry, error) {
	entry := Entry{Name: r.broker, Value: r.fallback, Source: FromDefault, SetAs: r.broker, Type: r.field.kind, Doc: r.doc}
	var errs []error
	for _, u := range slices.Backward(r.coarser) {
		if text, ok := given[u.name]; ok {
			value, err := u.inMillis(text)
			if err == nil {
				err = r.field.set(value)
			}
			if err != nil {
				errs = append(errs, badValue(u.name, text, err))
				continue
			}
			entry.Value, entry.Source = value, FromBroker
		}
	}
	if text, ok := given[r.broker]; ok {
		entry.Value, entry.Source = text, FromBroker
	}
	if err := r.field.set(entry.Value); err != nil {
		errs = append(errs, badValue(r.broker, entry.Value, err))
	}
	return entry, errors.Join(errs...)
}

// Topic applies a topic's configs over the broker's defaults. With an error,
// which names every mistake, it still returns what the valid configs give.
func (b *Broker) Topic(configs map[string]string) (Topic, error) {
	t := b.topic
	_, t.minISRGiven = configs[minISRName]
	t.minISRGiven = t.minISRGiven || b.entries[minISRName].Source != FromDefault
	rows := topicRows(&t)
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		if i := slices.IndexFunc(rows, func(r row) bool { return r.topic == name }); i < 0 {
			errs = append(errs, unknownConfig(name))
		} else if err := rows[i].field.set(configs[name]); err != nil {
			errs = append(errs, badValue(name, configs[name], err))
		}
	}
	return t, errors.Join(errs...)
}

// Entries describes the broker's settings, by name.
func (b *Broker) Entries() []Entry {
	return slices.SortedFunc(maps.Values(b.entries), byName)
}

// TopicEntries describes, by name, every config of a topic that has the given
// ones and that many replicas.
func (b *Broker) TopicEntries(configs map[string]string, replicas int) []Entry {
	var entries []Entry
	for _, r := range topicRows(&Topic{}) {
		e := b.entries[r.broker]
		e.Name = r.topic
		if e.Name == minISRName && e.Source == FromDefault {
			e.Value = strconv.Itoa(b.topic.MinISR(replicas))
		}
		if value, ok := configs[r.topic]; ok {
			e.Value, e.Source, e.SetAs = value, FromTopic, r.topic
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, byName)
	return entries
}

// TopicEntry is the one of [Broker.TopicEntries] that has the name.
func (b *Broker) TopicEntry(configs map[string]string, replicas int, name string) (Entry, error) {
	for _, e := range b.TopicEntries(configs, replicas) {
		if e.Name == name {
			return e, nil
		}
	}
	return Entry{}, unknownConfig(name)
}

func byName(a, b Entry) int { return strings.Compare(a.Name, b.Name) }

func badValue(name, value string, err error) error {
	return fmt.Errorf("%s=%.64s: %w", name, value, err)
}

func unknownSetting(name string, names []string) error {
	for _, r := range topicRows(&Topic{}) {
		if r.topic == name {
			return fmt.Errorf("%s is a topic's config; the broker's default for it is %s", name, r.broker)
		}
	}
	return unknown("broker setting", name, names)
}

func unknownConfig(name string) error {
	var names []string
	for _, r := range topicRows(&Topic{}) {
		if r.broker == name {
			return fmt.Errorf("%s is a broker's setting; on a topic it is %s", name, r.topic)
		}
		names = append(names, r.topic)
	}
	return unknown("topic config", name, names)
}

func unknown(kind, name string, names []string) error {
	name = fmt.Sprintf("%.100s", name)
	if nearest, ok := suggest.Nearest(name, names); ok {
		return fmt.Errorf("unknown %s %q; did you mean %s?", kind, name, nearest)
	}
	return fmt.Errorf("unknown %s %q; the known ones are %s", kind, name, strings.Join(slices.Sorted(slices.Values(names)), ", "))
}
