package kafka

// DescribeConfigs, versions 0 to 4.
//
// Describes a topic's configs or this broker's settings, each with where its
// value comes from. The broker named "" stands for cluster-wide dynamic
// settings, of which there are none.

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/settings"
)

func (s *Server) describeConfigs(_ context.Context, from client, req *kmsg.DescribeConfigsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeConfigsResponse()
	if len(req.Resources) > settings.MaxPartitions {
		// No cluster has this many topics, and each answer is far larger than its question.
		req.Resources = req.Resources[:settings.MaxPartitions]
	}
	for _, asked := range req.Resources {
		var entries []settings.Entry
		err := from.need(auth.DescribeConfigs, configured(asked.ResourceType, asked.ResourceName))
		if err == nil {
			entries, err = s.configsOf(asked.ResourceType, asked.ResourceName)
		}
		out := kmsg.DescribeConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName,
			ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
		for _, e := range entries {
			if len(asked.ConfigNames) > 0 && !slices.Contains(asked.ConfigNames, e.Name) {
				continue
			}
			c := kmsg.DescribeConfigsResponseResourceConfig{
				Name:       e.Name,
				Value:      &e.Value,
				ReadOnly:   asked.ResourceType == kmsg.ConfigResourceTypeBroker,
				IsDefault:  e.Source == settings.FromDefault,
				Source:     kmsg.ConfigSource(e.Source),
				ConfigType: kmsg.ConfigType(e.Type),
			}
			if req.IncludeSynonyms {
				c.ConfigSynonyms = []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: e.SetAs, Value: c.Value, Source: c.Source}}
			}
			if req.IncludeDocumentation {
				c.Documentation = &e.Doc
			}
			out.Configs = append(out.Configs, c)
		}
		resp.Resources = append(resp.Resources, out)
	}
	return resp
}

// configured returns the resource whose ACLs guard a set of configs.
func configured(kind kmsg.ConfigResourceType, name string) auth.Resource {
	if kind == kmsg.ConfigResourceTypeTopic {
		return auth.Topic(name)
	}
	return auth.Cluster()
}

func (s *Server) configsOf(kind kmsg.ConfigResourceType, name string) ([]settings.Entry, error) {
	switch {
	case kind == kmsg.ConfigResourceTypeTopic:
		t, err := controller.Topic(s.node.Metadata(), name)
		if err != nil {
			return nil, cmp.Or(controller.CheckName(name), err)
		}
		return s.node.Settings().TopicEntries(t.Configs, t.Partitions[0].Factor()), nil
	case kind != kmsg.ConfigResourceTypeBroker:
		return nil, errcode.Errorf(kerr.InvalidRequest, "only topics and brokers have configs, not resource type %d", kind)
	case name == "":
		return nil, nil
	case name != strconv.Itoa(int(s.node.ID())):
		return nil, errcode.Errorf(kerr.InvalidRequest, "this is broker %d, not %s", s.node.ID(), name)
	}
	return s.node.Settings().Entries(), nil
}
