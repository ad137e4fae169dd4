package kafka

// IncrementalAlterConfigs, versions 0 and 1.
//
// Sets, deletes, appends to or subtracts from some of a topic's configs. One
// topic's edits apply together or not at all.
//
// There are no replication throttles, so deleting one from a topic or a broker
// succeeds. kafka-reassign-partitions does that at the end of every move.

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) incrementalAlterConfigs(ctx context.Context, from client, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	name := func(r kmsg.IncrementalAlterConfigsRequestResource) string {
		return resourceName(r.ResourceType, r.ResourceName)
	}
	repeated := refuseRepeats(req.Resources, name)
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, asked := range req.Resources {
		err := cmp.Or(from.need(auth.AlterConfigs, configured(asked.ResourceType, asked.ResourceName)), repeated[name(asked)])
		if err == nil {
			err = s.editConfigs(ctx, asked, req.ValidateOnly)
		}
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName,
			ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

func (s *Server) editConfigs(ctx context.Context, asked kmsg.IncrementalAlterConfigsRequestResource, validateOnly bool) error {
	asked.Configs = slices.DeleteFunc(asked.Configs, clearsThrottle)
	if len(asked.Configs) == 0 {
		_, err := s.configsOf(asked.ResourceType, asked.ResourceName)
		return err
	}
	change, err := reconfigure(asked)
	if err != nil {
		return err
	}
	return s.node.Change(ctx, controller.Request{Configure: &change}, validateOnly)
}

func clearsThrottle(c kmsg.IncrementalAlterConfigsRequestResourceConfig) bool {
	switch c.Name {
	case "leader.replication.throttled.replicas", "follower.replication.throttled.replicas",
		"leader.replication.throttled.rate", "follower.replication.throttled.rate", "replica.alter.log.dirs.io.max.bytes.per.second":
		return c.Op == kmsg.IncrementalAlterConfigOpDelete
	}
	return false
}

func reconfigure(asked kmsg.IncrementalAlterConfigsRequestResource) (controller.Reconfigure, error) {
	change := controller.Reconfigure{Topic: asked.ResourceName}
	if err := checkAlterable(asked.ResourceType); err != nil {
		return change, err
	}
	for _, c := range asked.Configs {
		edit := controller.Edit{Op: controller.Op(c.Op), Name: c.Name}
		if c.Value != nil {
			edit.Value = *c.Value
		} else if edit.Op != controller.Delete {
			return change, errcode.Errorf(kerr.InvalidRequest, "topic %s: %s has no value", asked.ResourceName, c.Name)
		}
		change.Edits = append(change.Edits, edit)
	}
	return change, nil
}
