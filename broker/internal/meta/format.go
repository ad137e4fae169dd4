package meta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Format heads every stored command and snapshot. There is a new one when a field
// is added that an older broker must not ignore. Each is stored in the oldest that
// can hold it, so that older brokers keep up until a new feature is used.
type Format int

const (
	firstFormat Format = 1
	// AccessFormat adds users and ACLs.
	AccessFormat Format = 2
	// LatestFormat is the newest that this version reads.
	LatestFormat = AccessFormat
)

// Format is the oldest in which the commands so far can be read. It never falls.
func (s *State) Format() Format {
	if s.access != nil {
		return AccessFormat
	}
	return firstFormat
}

func (c Command) format() Format {
	if c.Access != nil {
		return AccessFormat
	}
	return firstFormat
}

// ErrNewerFormat reports metadata that a later version of Logchute wrote.
var ErrNewerFormat = errors.New("written by a newer version of Logchute; upgrade this one")

type envelope[T any] struct {
	Version Format `json:"version"`
	Body    T      `json:"body"`
}

type snapshot struct {
	Version        Version          `json:"state_version"`
	Cluster        UUID             `json:"cluster"`
	Retired        []UUID           `json:"retired"`
	NextProducerID batch.ProducerID `json:"next_producer_id"`
	Brokers        []Broker         `json:"brokers"`
	Topics         []*Topic         `json:"topics"`
	Tombstones     []Tombstone      `json:"tombstones"`
	// Access is the change that makes it from nothing.
	Access *AccessChange `json:"access,omitempty"`
}

// Encode returns the command as it is stored in the raft log.
func (c Command) Encode() ([]byte, error) {
	return json.Marshal(envelope[Command]{c.format(), c})
}

// DecodeCommand reverses [Command.Encode].
func DecodeCommand(data []byte) (Command, error) {
	var c Command
	if err := decode(data, &c); err != nil {
		return Command{}, fmt.Errorf("metadata command: %w", err)
	}
	if c.Empty() {
		return Command{}, errors.New("metadata command: of no known kind")
	}
	return c, nil
}

// Snapshot returns the whole state. Equal states give equal bytes.
func (s *State) Snapshot() ([]byte, error) {
	var access *AccessChange
	if s.access != nil {
		access = &AccessChange{SetCredentials: s.access.credentials, AddACLs: s.access.acls}
	}
	return json.Marshal(envelope[snapshot]{s.Format(), snapshot{
		Version:        s.version,
		Cluster:        s.clusterID,
		Retired:        s.retired,
		NextProducerID: s.nextProducerID,
		Brokers:        s.Brokers(),
		Topics:         s.Topics(),
		Tombstones:     s.Tombstones(),
		Access:         access,
	}})
}

// Restore reverses [State.Snapshot].
func Restore(data []byte) (*State, error) {
	var snap snapshot
	if err := decode(data, &snap); err != nil {
		return nil, fmt.Errorf("metadata snapshot: %w", err)
	}
	s := &State{
		version:        snap.Version,
		clusterID:      snap.Cluster,
		retired:        snap.Retired,
		nextProducerID: snap.NextProducerID,
		brokers:        map[NodeID]Broker{},
		topics:         map[UUID]*Topic{},
		names:          map[string]UUID{},
		tombstones:     map[UUID]Tombstone{},
	}
	for _, b := range snap.Brokers {
		s.brokers[b.ID] = b
	}
	for _, t := range snap.Topics {
		if t == nil || t.ID.IsZero() {
			return nil, errors.New("metadata snapshot: a topic has no id")
		}
		s.topics[t.ID], s.names[t.Name] = t, t.ID
	}
	s.ordered = slices.SortedFunc(maps.Values(s.topics), func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
	for _, t := range snap.Tombstones {
		s.tombstones[t.ID] = t
	}
	if snap.Access != nil {
		s.access = s.access.With(*snap.Access)
	}
	return s, nil
}

// decode checks the version first, since a newer body may have another shape.
func decode(data []byte, body any) error {
	var e envelope[json.RawMessage]
	switch err := json.Unmarshal(data, &e); {
	case err != nil:
		return err
	case e.Version > LatestFormat:
		return fmt.Errorf("format version %d is %w", e.Version, ErrNewerFormat)
	case e.Version < firstFormat:
		return errors.New("no format version")
	}
	return json.Unmarshal(e.Body, body)
}
