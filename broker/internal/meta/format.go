package meta

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/logchute/logchute/broker/internal/batch"
)

// formatVersion heads every stored command and snapshot. It rises when a field
// or a command is added that an older broker must not ignore.
const formatVersion = 1

// ErrNewerFormat reports metadata that a later version of Logchute wrote.
var ErrNewerFormat = errors.New("written by a newer version of Logchute; upgrade this one")

type envelope[T any] struct {
	Version int `json:"version"`
	Body    T   `json:"body"`
}

type snapshot struct {
	Version        Version          `json:"state_version"`
	Cluster        UUID             `json:"cluster"`
	Retired        []UUID           `json:"retired"`
	NextProducerID batch.ProducerID `json:"next_producer_id"`
	Brokers        []Broker         `json:"brokers"`
	Topics         []*Topic         `json:"topics"`
	Tombstones     []Tombstone      `json:"tombstones"`
}

// Encode returns the command as it is stored in the raft log.
func (c Command) Encode() ([]byte, error) {
	return json.Marshal(envelope[Command]{formatVersion, c})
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
	return json.Marshal(envelope[snapshot]{formatVersion, snapshot{
		Version:        s.version,
		Cluster:        s.clusterID,
		Retired:        s.retired,
		NextProducerID: s.nextProducerID,
		Brokers:        s.Brokers(),
		Topics:         s.Topics(),
		Tombstones:     s.Tombstones(),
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
	for _, t := range snap.Tombstones {
		s.tombstones[t.ID] = t
	}
	return s, nil
}

// decode checks the version first, since a newer body may have another shape.
func decode(data []byte, body any) error {
	var e envelope[json.RawMessage]
	switch err := json.Unmarshal(data, &e); {
	case err != nil:
		return err
	case e.Version > formatVersion:
		return fmt.Errorf("format version %d is %w", e.Version, ErrNewerFormat)
	case e.Version < 1:
		return errors.New("no format version")
	}
	return json.Unmarshal(e.Body, body)
}
