package controller

import (
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// The topics that hold the state of consumer groups and of transactional ids.
const (
	OffsetsTopic      = "__consumer_offsets"
	TransactionsTopic = "__transaction_state"
)

// Default asks for the broker's default number of partitions or replicas.
const Default = -1

// maxNameLength leaves room in a 255-byte folder name for "-" and an index
// below [settings.MaxPartitions].
const maxNameLength = 249

// IsInternal reports whether only the broker may create, write to, grow or
// delete the topic.
func IsInternal(name string) bool { return name == OffsetsTopic || name == TransactionsTopic }

// NewTopic is a request to create a topic.
type NewTopic struct {
	// ID is the requester's choice, so that it can tell its own topic from another's.
	ID         meta.UUID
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

// Growth is a request that a topic have Total partitions. Assignment, if there is
// one, lists the replicas of each new partition.
type Growth struct {
	Topic      string
	Total      int32
	Assignment [][]meta.NodeID
}

func (d *draft) createTopic(req *NewTopic) error {
	if err := CheckName(req.Name); err != nil {
		return err
	}
	if t := d.state.Topic(req.Name); t != nil && t.ID == req.ID {
		return nil // The reply to an earlier try was lost.
	} else if t != nil {
		return errcode.Errorf(kerr.TopicAlreadyExists, "topic %s already exists", req.Name)
	}
	if IsInternal(req.Name) && !req.Internal {
		return refuseInternal(req.Name, "create")
	}
	policy, err := d.settings.Topic(req.Configs)
	if err != nil {
		return errcode.Errorf(kerr.InvalidConfig, "topic %s: %w", req.Name, err)
	}

	count, replicas := int(req.Partitions), int(req.Replicas)
	if len(req.Assignment) > 0 {
		if count != Default || replicas != Default {
			return errcode.Errorf(kerr.InvalidRequest,
				"topic %s: give either a replica assignment or the numbers of partitions and replicas, not both", req.Name)
		}
		count, replicas = len(req.Assignment), len(req.Assignment[0])
	}
	if count == Default {
		count = d.settings.NumPartitions
	}
	if replicas == Default {
		replicas = d.settings.Replicas(len(d.state.Brokers()))
	}
	partitions, err := d.newPartitions(req.Name, policy, count, replicas, req.Assignment)
	if err != nil {
		return err
	}
	d.CreateTopic = &meta.Topic{ID: req.ID, Name: req.Name, Partitions: partitions, Configs: req.Configs}
	d.note(slog.LevelInfo, "created a topic", "topic", req.Name, "partitions", count, "replicas", replicas)
	return nil
}

func (d *draft) deleteTopic(id meta.UUID) error {
	t, err := TopicByID(d.state, id)
	if err != nil {
		return err
	}
	if IsInternal(t.Name) {
		return refuseInternal(t.Name, "delete")
	}
	d.DeleteTopic = id
	d.note(slog.LevelInfo, "deleted a topic", "topic", t.Name)
	return nil
}

func (d *draft) growTopic(req *Growth) error {
	name, total := req.Topic, req.Total
	t, err := Topic(d.state, name)
	if err != nil {
		return err
	}
	if IsInternal(name) {
		// Keys hash to its partitions, so more of them would hide what is stored.
		return refuseInternal(name, "add partitions to")
	}
	have := len(t.Partitions)
	if int(total) <= have {
		return errcode.Errorf(kerr.InvalidPartitions,
			"topic %s has %d partitions and can only gain more: ask for more than %d, not %d", name, have, have, total)
	}
	partitions, err := d.newPartitions(name, d.policy(t.ID), int(total)-have, t.Partitions[0].Factor(), req.Assignment)
	if err != nil {
		return err
	}
	d.AddPartitions = &meta.AddPartitions{Topic: t.ID, Partitions: partitions}
	return nil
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
