package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/internal/logclient"
)

func (a *app) aclCommand() *cobra.Command {
	return parent("acl", "Say what each user may do", a.aclAllow(), a.aclDeny(), a.aclList(), a.aclRemove())
}

// typedOnly keeps variables from setting flags, where one that was meant for
// something else would give away rights.
func typedOnly(cmd *cobra.Command, flags ...string) *cobra.Command {
	for _, name := range flags {
		cmd.Flags().Lookup(name).Annotations = map[string][]string{noVariable: {}}
	}
	return cmd
}

func (a *app) aclAllow() *cobra.Command {
	return a.aclAdd(kmsg.ACLPermissionTypeAllow, &cobra.Command{
		Use: "allow USER", Short: "Allow a user, or with * every user, some operations",
		Example: `  logchute acl allow shop --operation write --topic orders
  logchute acl allow billing --operation read --topic orders --group 'billing-*'
  logchute acl allow lander --pipeline pipeline.yaml`,
	})
}

func (a *app) aclDeny() *cobra.Command {
	return a.aclAdd(kmsg.ACLPermissionTypeDeny, &cobra.Command{
		Use: "deny USER", Short: "Deny a user some operations, whatever else allows them",
		Example: "  logchute acl deny billing --operation all --topic salaries",
	})
}

func (a *app) aclAdd(permission kmsg.ACLPermissionType, cmd *cobra.Command) *cobra.Command {
	var flags aclFlags
	var acls []logclient.ACL
	var out report
	a.withNewLog(cmd, func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, _ []string) error {
		if err := client.CreateACLs(ctx, acls); err != nil {
			return err
		}
		return printACLs(cmd, out, acls)
	})
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		acls, err = flags.acls(a, cmd, args[0], permission)
		return err
	}
	flags.register(cmd)
	if permission == kmsg.ACLPermissionTypeAllow {
		flags.registerRoles(a, cmd)
	}
	return out.register(cmd)
}

func (a *app) aclRemove() *cobra.Command {
	var flags aclFlags
	var denials, all bool
	var named []logclient.ACL
	var out report
	cmd := a.withLog(&cobra.Command{
		Use: "remove USER", Short: "Remove the ACLs that the same flags added, and print them",
		Example: "  logchute acl remove shop --operation write --topic orders\n  logchute acl remove shop --all",
	}, func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
		acls, err := client.ACLs(ctx)
		if err != nil {
			return err
		}
		acls = slices.DeleteFunc(acls, func(acl logclient.ACL) bool {
			return acl.Principal != principalPrefix+args[0] || !all && !slices.Contains(named, acl)
		})
		if len(acls) == 0 {
			return fmt.Errorf("user %s has no such ACL; write it as `logchute acl list` does, with --deny if it denies", args[0])
		}
		if err := client.DeleteACLs(ctx, acls); err != nil {
			return err
		}
		return printACLs(cmd, out, acls)
	})
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case all && (denials || slices.ContainsFunc(aclFlagNames, cmd.Flags().Changed)):
			err = usagef("--all removes every ACL of the user; give it alone, or leave it out")
		case denials:
			named, err = flags.acls(a, cmd, args[0], kmsg.ACLPermissionTypeDeny)
		case !all:
			named, err = flags.acls(a, cmd, args[0], kmsg.ACLPermissionTypeAllow)
		}
		return err
	}
	flags.register(cmd)
	flags.registerRoles(a, cmd)
	cmd.Flags().BoolVar(&denials, "deny", false, "remove ACLs that deny, and not those that allow")
	cmd.Flags().BoolVar(&all, "all", false, "remove every ACL that names the user")
	return out.register(typedOnly(cmd, "deny", "all"))
}

func (a *app) aclList() *cobra.Command {
	var user string
	var out report
	cmd := a.withLog(&cobra.Command{Use: "list", Short: "List the ACLs"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, _ []string) error {
			acls, err := client.ACLs(ctx)
			if err != nil {
				return err
			}
			return printACLs(cmd, out, slices.DeleteFunc(acls, func(acl logclient.ACL) bool {
				return user != "" && acl.Principal != principalPrefix+user && acl.Principal != principalPrefix+everything
			}))
		})
	cmd.Flags().StringVar(&user, "for", "", "list only those that hold for this `user`")
	return out.register(cmd)
}

// listedACL is the ACLs that differ only in their operation.
type listedACL struct {
	User       string   `json:"user"`
	Permission string   `json:"permission"`
	Operations []string `json:"operations"`
	Resource   string   `json:"resource"`
	// Name ends in * if it is a prefix.
	Name string `json:"name"`
	Host string `json:"host"`
}

func printACLs(cmd *cobra.Command, out report, acls []logclient.ACL) error {
	rows, table := []listedACL{}, [][]any{{"USER", "PERMISSION", "OPERATIONS", "RESOURCE", "NAME", "HOST"}}
	var last logclient.ACL
	for _, acl := range slices.Compact(slices.SortedFunc(slices.Values(acls), logclient.ACL.Compare)) {
		if last.Operation = acl.Operation; last != acl {
			row := listedACL{
				User: strings.TrimPrefix(acl.Principal, principalPrefix), Permission: word(acl.Permission),
				Resource: word(acl.Resource), Name: acl.Name, Host: acl.Host,
			}
			if acl.Pattern == kmsg.ACLResourcePatternTypePrefixed {
				row.Name += everything
			}
			rows, last = append(rows, row), acl
		}
		row := &rows[len(rows)-1]
		row.Operations = append(row.Operations, word(acl.Operation))
	}
	for _, row := range rows {
		table = append(table, []any{row.User, row.Permission, strings.Join(row.Operations, ","), row.Resource, row.Name, row.Host})
	}
	return out.print(cmd, rows, table)
}

// word writes one of the protocol's names as flags take it: describe-configs.
func word(name fmt.Stringer) string {
	return strings.ToLower(strings.ReplaceAll(name.String(), "_", "-"))
}
