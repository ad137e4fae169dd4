package main

import "github.com/spf13/cobra"

func (a *app) deadCommand() *cobra.Command {
	return parent("dead", "Show dead letters, and send them through again")
}
