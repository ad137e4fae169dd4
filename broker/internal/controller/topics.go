package controller

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

// OffsetsTopic holds the state of consumer groups.
const OffsetsTopic = "__consumer_offsets"

// Default asks for the broker's default number of partitions or replicas.
const Default = -1

// maxNameLength leaves room in a 255-byte folder name for "-" and an index
// below [settings.MaxPartitions].
const maxNameLength = 249

// IsInternal reports whether only the broker may create, write to, grow or
// delete the topic.
func IsInternal(name string) bool { return name == OffsetsTopic }

// NewTopic is a request to create a topic.
type NewTopic struct {
	Name       string
	Partitions int32 // or Default
	Replicas   int16 // or Default
	// Assignment lists the replicas of each partition. With it, Partitions and
	// Replicas must be Default.
	Assignment [][]meta.NodeID
	Configs    map[string]string
	// Internal marks a request that the broker makes for itself.
	Internal bool
}

// CreateTopic decides a new topic, which gets the given id.
func CreateTopic(s *meta.State, defaults *settings.Broker, id meta.UUID, req NewTopic) (meta.Command, error) {
	if err := CheckName(req.Name); err != nil {
		return meta.Command{}, err
	}
	if s.Topic(req.Name) != nil {
		return meta.Command{}, errcode.Errorf(kerr.TopicAlreadyExists, "topic %s already exists", req.Name)
	}
	if IsInternal(req.Name) && !req.Internal {
		return meta.Command{}, refuseInternal(req.Name, "create")
	}
	if _, err := defaults.Topic(req.Configs); err != nil {
		return meta.Command{}, errcode.Errorf(kerr.InvalidConfig, "topic %s: %w", req.Name, err)
	}

	count, replicas := int(req.Partitions), int(req.Replicas)
	if len(req.Assignment) > 0 {
		if count != Default || replicas != Default {
			return meta.Command{}, errcode.Errorf(kerr.InvalidRequest,
				"topic %s: give either a replica assignment or the numbers of partitions and replicas, not both", req.Name)
		}
		count, replicas = len(req.Assignment), len(req.Assignment[0])
	}
	if count == Default {
		count = defaults.NumPartitions
	}
	if replicas == Default {
		replicas = defaults.ReplicationFactor
	}
	partitions, err := newPartitions(s, req.Name, count, replicas, req.Assignment)
	if err != nil {
		return meta.Command{}, err
	}
	return meta.Command{CreateTopic: &meta.Topic{ID: id, Name: req.Name, Partitions: partitions, Configs: req.Configs}}, nil
}

// DeleteTopic decides the deletion of the topic with that id.
func DeleteTopic(s *meta.State, id meta.UUID) (meta.Command, error) {
	t, err := TopicByID(s, id)
	if err != nil {
		return meta.Command{}, err
	}
	if IsInternal(t.Name) {
		return meta.Command{}, refuseInternal(t.Name, "delete")
	}
	return meta.Command{DeleteTopic: &meta.DeleteTopic{Topic: id}}, nil
}

// GrowTopic decides how a topic comes to have total partitions. An assignment,
// if there is one, lists the replicas of each new partition.
func GrowTopic(s *meta.State, name string, total int32, assignment [][]meta.NodeID) (meta.Command, error) {
	t, err := Topic(s, name)
	if err != nil {
		return meta.Command{}, err
	}
	if IsInternal(name) {
		// Groups hash to its partitions, so more of them would hide committed offsets.
		return meta.Command{}, refuseInternal(name, "add partitions to")
	}
	have := len(t.Partitions)
	if int(total) <= have {
		return meta.Command{}, errcode.Errorf(kerr.InvalidPartitions,
			"topic %s has %d partitions and can only gain more: ask for more than %d, not %d", name, have, have, total)
	}
	partitions, err := newPartitions(s, name, int(total)-have, len(t.Partitions[0].Replicas), assignment)
	if err != nil {
		return meta.Command{}, err
	}
	return meta.Command{AddPartitions: &meta.AddPartitions{Topic: t.ID, From: int32(have), Partitions: partitions}}, nil
}

// Topic finds a topic by name, or says why it cannot.
func Topic(s *meta.State, name string) (*meta.Topic, error) {
	if t := s.Topic(name); t != nil {
		return t, nil
	}
	return nil, errcode.Errorf(kerr.UnknownTopicOrPartition, "topic %s does not exist", name)
}

// TopicByID finds a topic by id, or says why it cannot.
func TopicByID(s *meta.State, id meta.UUID) (*meta.Topic, error) {
	if t := s.TopicByID(id); t != nil {
		return t, nil
	}
	return nil, errcode.Errorf(kerr.UnknownTopicID, "no topic has the id %s", id)
}

// CheckName applies Kafka's rules for topic names, which also make every name
// safe as part of a folder's.
func CheckName(name string) error {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	}
	switch {
	case name == "" || name == "." || name == "..":
		return errcode.Errorf(kerr.InvalidTopicException, "%q cannot be a topic's name", name)
	case len(name) > maxNameLength:
		return errcode.Errorf(kerr.InvalidTopicException, "a topic's name has at most %d characters, not %d", maxNameLength, len(name))
	case strings.ContainsFunc(name, illegal):
		return errcode.Errorf(kerr.InvalidTopicException, "topic name %q: use only ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

func refuseInternal(name, verb string) error {
	return errcode.Errorf(kerr.InvalidTopicException, "topic %s is internal: clients cannot %s it", name, verb)
}
