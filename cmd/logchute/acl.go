package main

import "github.com/spf13/cobra"

func (a *app) aclCommand() *cobra.Command {
	return parent("acl", "Manage what users may do")
}
