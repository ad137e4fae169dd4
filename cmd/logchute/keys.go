package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/internal/keys"
)

func (a *app) keysCommand() *cobra.Command {
	return parent("keys", "Make the keys and certificates of a cluster", keysInit(), keysNode(), keysClient(), keysRenew(), keysList())
}

// issuing makes cmd one that issues certificates in the folder that is its first
// argument, and then lists those of the holders that issue returns.
func issuing(cmd *cobra.Command, advice string, issue func(args []string, life time.Duration) ([]keys.Holder, error)) *cobra.Command {
	const day, mostDays = 24 * time.Hour, 36_500
	days := cmd.Flags().Int("days", 730, "`number` of days that a certificate lasts")
	cmd.Args = arguments
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *days < 1 || *days > mostDays {
			return usagef("--days is %d; give from 1 to %d", *days, mostDays)
		}
		life := time.Duration(*days) * day
		holders, err := issue(args, life)
		if err != nil {
			return err
		}
		var made []keys.Issued
		for _, holder := range holders {
			made = append(made, keys.Issued{Holder: holder, Expiry: time.Now().Add(life)})
		}
		err = printTable(cmd.OutOrStdout(), certificateTable(args[0], made))
		fmt.Fprintf(cmd.OutOrStdout(), "\n%s\n", advice)
		return err
	}
	return cmd
}

func keysInit() *cobra.Command {
	return issuing(&cobra.Command{
		Use:   "init DIR HOSTS...",
		Short: "Make a cluster's authority and secret, and a folder of keys for each node",
		Long: `Make a cluster's authority and secret, and a folder of keys for each node.

Each HOSTS is one node, numbered from 1: the names and IP addresses at which
clients dial it, with commas between them.`,
		Example: "  logchute keys init keys log1.example.com,10.0.0.1 log2.example.com log3.example.com",
	}, "Copy each folder to its node, and start that with --keys FOLDER --auth. Give clients ca.pem.\nKeep ca.key off the nodes: it makes certificates for anyone.",
		func(args []string, life time.Duration) (nodes []keys.Holder, err error) {
			for i, hosts := range args[1:] {
				nodes = append(nodes, keys.Holder{Node: int32(i + 1), Hosts: strings.Split(hosts, ",")})
				if err := nodes[i].Check(); err != nil {
					return nil, usageError{err}
				}
			}
			return nodes, keys.Init(args[0], life, nodes...)
		})
}

func keysNode() *cobra.Command {
	return issuing(&cobra.Command{
		Use: "node DIR ID HOSTS", Short: "Make the folder of one more node",
		Example: "  logchute keys node keys 4 log4.example.com,10.0.0.4",
	}, "Copy the folder to the node, and start that with --keys FOLDER --auth.",
		func(args []string, life time.Duration) ([]keys.Holder, error) {
			id, err := strconv.ParseInt(args[1], 10, 32)
			if err != nil || id < 1 {
				return nil, usagef("ID is %q; node ids are numbers from 1", args[1])
			}
			return addHolder(args[0], keys.Holder{Node: int32(id), Hosts: strings.Split(args[2], ",")}, life)
		})
}

func keysClient() *cobra.Command {
	return issuing(&cobra.Command{Use: "client DIR USER", Short: "Make a certificate that signs a client in as a user"},
		"Connect with the folder's files: --tls-ca ca.pem --client-cert client.pem --client-key client.key.",
		func(args []string, life time.Duration) ([]keys.Holder, error) {
			return addHolder(args[0], keys.Holder{User: args[1]}, life)
		})
}

func addHolder(dir string, holder keys.Holder, life time.Duration) ([]keys.Holder, error) {
	if err := holder.Check(); err != nil {
		return nil, usageError{err}
	}
	authority, err := keys.Open(dir)
	if err != nil {
		return nil, err
	}
	return []keys.Holder{holder}, authority.Add(holder, life)
}

func keysRenew() *cobra.Command {
	return issuing(&cobra.Command{Use: "renew DIR", Short: "Give each node and client in the folder a new certificate for the key that it has"},
		"Copy each node.pem and client.pem to its holder. A running node takes it up by itself.",
		func(args []string, life time.Duration) (holders []keys.Holder, err error) {
			authority, err := keys.Open(args[0])
			if err != nil {
				return nil, err
			}
			all, err := keys.List(args[0])
			if err != nil {
				return nil, err
			}
			for _, issued := range all {
				if err := authority.Renew(issued.Holder, life); err != nil {
					return nil, err
				}
				holders = append(holders, issued.Holder)
			}
			return holders, nil
		})
}

func keysList() *cobra.Command {
	var out report
	return out.register(&cobra.Command{
		Use: "list DIR", Short: "List the certificates in the folder, and when they end", Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			all, err := keys.List(args[0])
			if err != nil {
				return err
			}
			return out.print(cmd, all, certificateTable(args[0], all))
		},
	})
}

func certificateTable(dir string, all []keys.Issued) [][]any {
	table := [][]any{{"FOLDER", "FOR", "UNTIL"}}
	for _, issued := range all {
		table = append(table, []any{
			filepath.Join(dir, issued.Folder()), issued.User + strings.Join(issued.Hosts, ","), issued.Expiry.UTC().Format(time.DateOnly),
		})
	}
	return table
}
