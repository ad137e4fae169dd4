package main

import "github.com/spf13/cobra"

func (a *app) initCommand() *cobra.Command {
	return parent("init", "Write a starter pipeline")
}
