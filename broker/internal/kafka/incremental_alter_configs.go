package kafka

// IncrementalAlterConfigs, versions 0 and 1.
//
// Sets, deletes, appends to or subtracts from some of a topic's configs. One
// topic's edits apply together or not at all.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) incrementalAlterConfigs(ctx context.Context, _ client, req *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	resp := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, asked := range req.Resources {
		change, err := reconfigure(asked)
		if err == nil {
			err = s.node.Change(ctx, controller.Request{Configure: &change}, req.ValidateOnly)
		}
		resp.Resources = append(resp.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: asked.ResourceType, ResourceName: asked.ResourceName,
			ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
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
