package kafka

// AlterConfigs, versions 0 to 2.
//
// Replaces all of a topic's configs: those left out return to their defaults.
// A broker's settings are fixed at its start.

import (
	"cmp"
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) alterConfigs(ctx context.Context, from client, req *kmsg.AlterConfigsRequest) kmsg.Response {
	name := func(r kmsg.AlterConfigsRequestResource) string { return resourceName(r.ResourceType, r.ResourceName) }
	repeated := refuseRepeats(req.Resources, name)
	resp := kmsg.NewPtrAlterConfigsResponse()
	for _, asked := range req.Resources {
		change, err := replacement(asked)
		if err = cmp.Or(from.need(auth.AlterConfigs, configured(asked.ResourceType, asked.ResourceName)), repeated[name(asked)], err); err == nil {
			err = s.node.Change(ctx, controller.Request{Configure: &change}, req.ValidateOnly)
		}
		resp.Resources = append(resp.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName,
			ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

func replacement(asked kmsg.AlterConfigsRequestResource) (controller.Reconfigure, error) {
	change := controller.Reconfigure{Topic: asked.ResourceName, Replace: true}
	for _, c := range asked.Configs {
		if c.Value == nil {
			return change, errcode.Errorf(kerr.InvalidRequest, "%s has no value; leave it out to return it to its default", c.Name)
		}
		change.Edits = append(change.Edits, controller.Edit{Op: controller.Set, Name: c.Name, Value: *c.Value})
	}
	return change, checkAlterable(asked.ResourceType)
}

func resourceName(kind kmsg.ConfigResourceType, name string) string {
	return strings.ToLower(kind.String()) + " " + name
}

func checkAlterable(kind kmsg.ConfigResourceType) error {
	if kind != kmsg.ConfigResourceTypeTopic {
		return errcode.Errorf(kerr.InvalidRequest, "only a topic's configs can be altered; to change a broker's settings, restart it with --config")
	}
	return nil
}
