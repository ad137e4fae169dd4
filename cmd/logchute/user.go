package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/internal/logclient"
)

func (a *app) userCommand() *cobra.Command {
	return parent("user", "Add, list and delete the users that sign in with a password",
		a.userAdd(), a.userPassword(), a.userList(), a.userDelete())
}

// passwordChoice is the password that a command sets.
type passwordChoice struct {
	generate bool
	text     string
}

func (p *passwordChoice) register(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&p.generate, "generate", false, "make up a password, and print it alone on standard output")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := checkUser(args[0]); err != nil {
			return err
		}
		if args[0] == everything {
			return usagef("* stands for every user in an ACL, and cannot have a password")
		}
		if p.text = rand.Text(); !p.generate {
			p.text, err = newPassword(cmd, args[0])
		}
		return err
	}
	return typedOnly(cmd, "generate")
}

// set reports done, but keeps standard output for a password that it made up.
func (p *passwordChoice) set(ctx context.Context, cmd *cobra.Command, client *logclient.Client, user, done string) error {
	if err := client.SetPassword(ctx, user, p.text); err != nil {
		return err
	}
	if p.generate {
		fmt.Fprintln(cmd.ErrOrStderr(), done)
		done = p.text
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), done)
	return err
}

func checkUser(name string) error {
	switch {
	case name == "" || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl):
		return usagef("%q cannot be the name of a user; leave out control characters, and spaces at its ends", name)
	case strings.HasPrefix(name, principalPrefix):
		return usagef("write the user's name without %q", principalPrefix)
	}
	return nil
}

// wantUsers checks that each of some users exists.
func wantUsers(ctx context.Context, client *logclient.Client, names ...string) error {
	users, err := client.Users(ctx)
	if i := slices.IndexFunc(names, func(name string) bool { return users[name] == nil }); err == nil && i >= 0 {
		return fmt.Errorf("user %s does not exist; see `logchute user list`", names[i])
	}
	return err
}

func (a *app) userAdd() *cobra.Command {
	var password passwordChoice
	var admin bool
	cmd := a.withNewLog(&cobra.Command{
		Use: "add NAME", Short: "Add a user, whose password is asked for or read from standard input",
		Long: `Add a user, whose password is asked for or read from standard input.

Add the first with --data-dir, on a node's own machine: the account that owns a
data directory needs no password.`,
		Example: "  logchute user add root --admin --data-dir /var/lib/logchute\n  logchute user add shop --generate > shop.password",
	}, func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
		name := args[0]
		users, err := client.Users(ctx)
		if err != nil {
			return err
		}
		if users[name] != nil {
			return fmt.Errorf("user %s exists; change its password with `logchute user password`", name)
		}
		done := fmt.Sprintf("Added user %s. Say what it may do with `logchute acl allow`.", name)
		if admin {
			// These go first, since only they can be added again after a failure.
			if err := client.CreateACLs(ctx, newGrant(name).administrator()); err != nil {
				return err
			}
			done = fmt.Sprintf("Added user %s, who may do everything.", name)
		}
		return password.set(ctx, cmd, client, name, done)
	})
	cmd.Flags().BoolVar(&admin, "admin", false, "also allow it everything")
	return password.register(typedOnly(cmd, "admin"))
}

func (a *app) userPassword() *cobra.Command {
	var password passwordChoice
	return password.register(a.withLog(&cobra.Command{Use: "password NAME", Short: "Change a user's password"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
			if err := wantUsers(ctx, client, args[0]); err != nil {
				return err
			}
			return password.set(ctx, cmd, client, args[0], fmt.Sprintf("Changed the password of user %s.", args[0]))
		}))
}

func (a *app) userList() *cobra.Command {
	type listed struct {
		Name       string   `json:"name"`
		Mechanisms []string `json:"mechanisms"`
	}
	var out report
	return out.register(a.withLog(&cobra.Command{Use: "list", Short: "List the users that have a password"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, _ []string) error {
			found, err := client.Users(ctx)
			if err != nil {
				return err
			}
			users, table := []listed{}, [][]any{{"USER", "MECHANISMS"}}
			for _, name := range slices.Sorted(maps.Keys(found)) {
				user := listed{Name: name}
				for _, mechanism := range found[name] {
					user.Mechanisms = append(user.Mechanisms, mechanism.String())
				}
				users, table = append(users, user), append(table, []any{name, strings.Join(user.Mechanisms, ",")})
			}
			return out.print(cmd, users, table)
		}))
}

func (a *app) userDelete() *cobra.Command {
	return a.withLog(&cobra.Command{Use: "delete NAME...", Short: "Delete users' passwords; their ACLs stay"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, names []string) error {
			if err := wantUsers(ctx, client, names...); err != nil {
				return err
			}
			acls, _ := client.ACLs(ctx) // They are only for a reminder, and Kafka may have no authorizer.
			for _, name := range names {
				if err := client.DeleteUser(ctx, name); err != nil {
					return err
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Deleted user %s.\n", name)
				if slices.ContainsFunc(acls, func(acl logclient.ACL) bool { return acl.Principal == principalPrefix+name }) {
					fmt.Fprintf(cmd.OutOrStdout(), "Its ACLs stay, and hold for a certificate or a new user of that name, until `logchute acl remove %s --all`.\n", name)
				}
			}
			return nil
		})
}
