package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"
)

// addCompletion teaches the shell what each argument and flag under root takes.
// It goes by their help, so a new command needs nothing here. Completing never
// starts a plugin or opens a log.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if generated, _, err := root.Find([]string{"completion"}); err == nil {
		root.RemoveCommand(generated)
		root.AddCommand(parent("completion", "Print the script that completes commands in a shell", generated.Commands()...))
	}
	for queue := []*cobra.Command{root}; len(queue) > 0; queue = queue[1:] {
		cmd := queue[0]
		queue = append(queue, cmd.Commands()...)
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = completeArgument
		}
		for _, flags := range []*pflag.FlagSet{cmd.PersistentFlags(), cmd.Flags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				_ = cmd.RegisterFlagCompletionFunc(flag.Name, flagCompletion(flag)) // A flag that has its own keeps it.
			})
		}
	}
}

// completeArgument goes by the argument's name in Use.
func completeArgument(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) >= len(names) && !strings.Contains(cmd.Use, "...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	name := strings.TrimRight(strings.TrimLeft(names[min(len(args), len(names)-1)], "["), ".]")
	var words []string
	switch path := cmd.CommandPath(); {
	case name == "PIPELINE.yaml":
		return []string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt
	case name == "FOLDER", name == "DIR":
		return nil, cobra.ShellCompDirectiveFilterDirs
	case name == "PATH", name == "FILE":
		return nil, cobra.ShellCompDirectiveDefault
	case name == "TOPIC", strings.HasPrefix(path, "logchute topic "):
		words = namesIn(pipelinesHere()).topics
	case name == "CONNECTOR", strings.HasPrefix(path, "logchute group "):
		words = namesIn(pipelinesHere()).groups
	case path == "logchute connectors":
		for _, c := range describeConnectors(builtinConnectors()) {
			words = append(words, cobra.CompletionWithDesc(c.Type, c.Summary))
		}
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// choices matches help that is, or ends in, a list of words: "an engine: hive, spark or duckdb".
var choices = regexp.MustCompile(`(?:^|: )([\w-]+(?:, [\w-]+)*) or ([\w-]+)(?: \(default.*\))?$`)

// flagCompletion goes by the flag's name, the word that its help has in back
// quotes, and the choices that its help lists.
func flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	words := func(words ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
	}
	takes, help := pflag.UnquoteUsage(flag)
	switch match := choices.FindStringSubmatch(help); {
	case flag.Value.Type() == "bool":
		return words("true", "false")
	case takes == "folder":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case takes == "file":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case flag.Value.Type() == "point":
		return words("earliest", "latest")
	case match != nil:
		return words(append(strings.Split(match[1], ", "), match[2])...)
	}
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		var found []string
		switch flag.Name {
		case "sink":
			found = namesIn(args).sinks
		case "connector":
			names := namesIn(args)
			found = slices.Concat(names.sources, names.sinks)
		case "topic":
			found = namesIn(pipelinesHere()).topics
		case "group":
			found = namesIn(pipelinesHere()).groups
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

func pipelinesHere() []string {
	paths, _ := filepath.Glob("*.y*ml") // The pattern is sound.
	return paths
}

type pipelineNames struct{ sources, sinks, topics, groups []string }

// namesIn skims pipeline files, which may be half written or lack their variables.
func namesIn(paths []string) (names pipelineNames) {
	for _, path := range paths {
		var p struct {
			Name           string
			Sources, Sinks []struct {
				Name, Topic string
				Topics      []string
			}
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		text, _ := os.ReadFile(path)
		_ = yaml.Unmarshal(text, &p) // What does fit is filled in.
		for _, source := range p.Sources {
			names.sources, names.topics = append(names.sources, source.Name), append(names.topics, source.Topic)
		}
		for _, sink := range p.Sinks {
			names.sinks, names.topics = append(names.sinks, sink.Name), append(names.topics, sink.Topics...)
			names.groups = append(names.groups, p.Name+"."+sink.Name)
		}
	}
	for _, list := range []*[]string{&names.sources, &names.sinks, &names.topics, &names.groups} {
		*list = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(*list))), func(name string) bool {
			return name == "" || strings.Contains(name, "${")
		})
	}
	return names
}
