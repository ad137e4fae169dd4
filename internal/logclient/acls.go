package logclient

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ACL allows or denies one operation on a resource, in Kafka's terms.
type ACL struct {
	Principal  string
	Permission kmsg.ACLPermissionType
	Operation  kmsg.ACLOperation
	Resource   kmsg.ACLResourceType
	Name       string
	Pattern    kmsg.ACLResourcePatternType
	Host       string
}

// Compare puts together the ACLs that differ only in their operation.
func (a ACL) Compare(b ACL) int {
	return cmp.Or(
		cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Permission, b.Permission), cmp.Compare(a.Resource, b.Resource),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation),
	)
}

// ACLs returns all of the cluster's.
func (c *Client) ACLs(ctx context.Context) (acls []ACL, err error) {
	if err := c.Patiently(ctx, func() (err error) {
		acls, err = aclsAt(ctx, c)
		return err
	}); err != nil {
		return nil, fmt.Errorf("list ACLs: %w", needs(err, "describe"))
	}
	return acls, nil
}

func aclsAt(ctx context.Context, broker kmsg.Requestor) (acls []ACL, err error) {
	response, err := (&kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	for _, r := range response.Resources {
		for _, a := range r.ACLs {
			acls = append(acls, ACL{a.Principal, a.PermissionType, a.Operation, r.ResourceType, r.ResourceName, r.ResourcePatternType, a.Host})
		}
	}
	return acls, coded(response.ErrorCode, response.ErrorMessage)
}

// CreateACLs adds those that the cluster lacks.
func (c *Client) CreateACLs(ctx context.Context, acls []ACL) error {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			Principal: a.Principal, PermissionType: a.Permission, Operation: a.Operation,
			ResourceType: a.Resource, ResourceName: a.Name, ResourcePatternType: a.Pattern, Host: a.Host,
		})
	}
	if err := c.Patiently(ctx, func() error {
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		for _, result := range response.Results {
			err = cmp.Or(err, coded(result.ErrorCode, result.ErrorMessage))
		}
		return err
	}); err != nil {
		return fmt.Errorf("add ACLs: %w", needs(err, "alter"))
	}
	c.awaitACLs(ctx, acls, true)
	return nil
}

// DeleteACLs removes exactly those.
func (c *Client) DeleteACLs(ctx context.Context, acls []ACL) error {
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, a := range acls {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			Principal: &a.Principal, PermissionType: a.Permission, Operation: a.Operation,
			ResourceType: a.Resource, ResourceName: &a.Name, ResourcePatternType: a.Pattern, Host: &a.Host,
		})
	}
	if err := c.Patiently(ctx, func() error {
		response, err := request.RequestWith(ctx, c)
		if err != nil {
			return err
		}
		for _, result := range response.Results {
			err = cmp.Or(err, coded(result.ErrorCode, result.ErrorMessage))
			for _, match := range result.MatchingACLs {
				err = cmp.Or(err, coded(match.ErrorCode, match.ErrorMessage))
			}
		}
		return err
	}); err != nil {
		return fmt.Errorf("remove ACLs: %w", needs(err, "alter"))
	}
	c.awaitACLs(ctx, acls, false)
	return nil
}

func (c *Client) awaitACLs(ctx context.Context, acls []ACL, present bool) {
	c.awaitBrokers(ctx, func(ctx context.Context, broker *kgo.Broker) bool {
		known, err := aclsAt(ctx, broker)
		return err == nil && slices.ContainsFunc(acls, func(a ACL) bool { return slices.Contains(known, a) != present })
	})
}
