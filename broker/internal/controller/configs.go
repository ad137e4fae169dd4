package controller

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

// Op is what an [Edit] does. The values are the protocol's.
type Op int8

// Append and Subtract apply to lists only.
const (
	Set Op = iota
	Delete
	Append
	Subtract
)

// Edit changes one config of a topic.
type Edit struct {
	Op          Op
	Name, Value string
}

// Reconfigure is a request to change a topic's configs.
type Reconfigure struct {
	Topic string
	Edits []Edit
	// Replace returns every config that Edits do not name to its default.
	Replace bool
}

func (d *draft) configure(req *Reconfigure) error {
	t, err := Topic(d.state, req.Topic)
	if err != nil {
		return err
	}
	configs := map[string]string{}
	if !req.Replace {
		maps.Copy(configs, t.Configs)
	}
	seen := map[string]bool{}
	for _, e := range req.Edits {
		if seen[e.Name] {
			return errcode.Errorf(kerr.InvalidRequest, "topic %s: the request names %s twice", t.Name, e.Name)
		}
		seen[e.Name] = true
		if err := e.apply(d.settings, configs); err != nil {
			return errcode.Errorf(kerr.InvalidConfig, "topic %s: %w", t.Name, err)
		}
	}
	resolved, err := d.settings.Topic(configs)
	if err != nil {
		return errcode.Errorf(kerr.InvalidConfig, "topic %s: %w", t.Name, err)
	}
	if IsInternal(t.Name) && resolved.Delete {
		return errcode.Errorf(kerr.InvalidConfig,
			"topic %s is internal: its cleanup.policy must stay compact, or retention would erase committed offsets", t.Name)
	}
	d.SetConfigs = &meta.SetConfigs{Topic: t.ID, Configs: configs}
	d.policies[t.ID] = resolved
	for index := range int32(len(t.Partitions)) {
		d.change(meta.PartitionID{Topic: t.ID, Index: index}, func(*meta.Partition) {})
	}
	return nil
}

func (e Edit) apply(defaults *settings.Broker, configs map[string]string) error {
	current, err := defaults.TopicEntry(configs, 1, e.Name)
	if err != nil {
		return err
	}
	switch {
	case e.Op == Set:
		configs[e.Name] = e.Value
	case e.Op == Delete:
		delete(configs, e.Name)
	case e.Op != Append && e.Op != Subtract:
		return errcode.Errorf(kerr.InvalidRequest, "%s: unknown operation %d", e.Name, e.Op)
	case current.Type != settings.List:
		return errcode.Errorf(kerr.InvalidConfig, "%s is not a list: set it instead", e.Name)
	default:
		operands := settings.SplitList(e.Value)
		items := slices.DeleteFunc(settings.SplitList(current.Value), func(item string) bool { return slices.Contains(operands, item) })
		if e.Op == Append {
			items = append(items, operands...)
		}
		configs[e.Name] = strings.Join(items, ",")
	}
	return nil
}
