package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
)

const positionVersion = 1

// position is a place in an upstream partition, with enough beside the offset to
// notice that the log is no longer the one that was read.
type position struct {
	Version int `json:"version"`
	// TopicID is empty on a cluster older than Kafka 2.8.
	TopicID string `json:"topic_id"`
	// Offset is the next to read.
	Offset int64 `json:"offset"`
	// Epoch is that of the leader whose log was read up to Offset, or -1.
	Epoch int32 `json:"epoch"`
}

func decodePosition(stored []byte) (p position, err error) {
	if err = json.Unmarshal(stored, &p); p.Version > positionVersion {
		return p, fmt.Errorf("its position is in format %d, and this Logchute reads up to %d; use a newer one", p.Version, positionVersion)
	}
	if err != nil || p.Version < 1 || p.Offset < 0 {
		return p, errors.New("its stored position is not that of a kafka source; rename the source to read from its start")
	}
	return p, nil
}

func (p position) encode() []byte {
	stored, _ := json.Marshal(p) // Numbers and text always encode.
	return stored
}
