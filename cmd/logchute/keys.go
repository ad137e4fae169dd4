package main

import "github.com/spf13/cobra"

func (a *app) keysCommand() *cobra.Command {
	return parent("keys", "Make the keys and certificates of a cluster")
}
