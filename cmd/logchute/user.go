package main

import "github.com/spf13/cobra"

func (a *app) userCommand() *cobra.Command {
	return parent("user", "Manage the users that may connect")
}
