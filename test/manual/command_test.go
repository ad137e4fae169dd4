package manual

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// command is a command of the binary, as its help describes it.
type command struct {
	path     []string
	children map[string]*command
	// arguments are the names in its usage line.
	arguments []string
	// flags says of each whether it takes a value.
	flags map[string]bool
}

var (
	helpUsage    = regexp.MustCompile(`Usage:\n  (.*)`)
	helpChildren = regexp.MustCompile(`(?m)^[A-Z][\w ]*:\n((?:  [a-z][a-z-]* +[A-Z].*\n)+)`)
	helpFlag     = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( [^ ]+)?`)
	flagName     = regexp.MustCompile(`--[a-z][\w-]*`)
	commandName  = regexp.MustCompile(`^[a-z][a-z-]*$`)
)

func readCommands(t *testing.T, path ...string) *command {
	output, err := exec.Command(binary, append(slices.Clone(path), "--help")...).Output()
	check(t, err)
	help := string(output[helpUsage.FindIndex(output)[0]:])
	c := &command{path: path, children: map[string]*command{}, flags: map[string]bool{}}
	c.arguments = slices.DeleteFunc(strings.Fields(helpUsage.FindStringSubmatch(help)[1])[1+len(path):], func(name string) bool {
		return name == "[flags]" || name == "[command]"
	})
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		if c.flags[flag[2]] = flag[3] != ""; flag[1] != "" {
			c.flags[flag[1]] = flag[3] != ""
		}
	}
	for _, list := range helpChildren.FindAllStringSubmatch(help, -1) {
		for line := range strings.Lines(list[1]) {
			name := strings.Fields(line)[0]
			c.children[name] = readCommands(t, append(slices.Clone(path), name)...)
		}
	}
	return c
}

func (c *command) String() string { return strings.Join(append([]string{"logchute"}, c.path...), " ") }

// find follows words to a command, and returns the rest.
func (c *command) find(words []string) (found *command, rest []string, err error) {
	if len(words) == 0 || len(c.children) == 0 || !commandName.MatchString(words[0]) {
		return c, words, nil
	}
	child, ok := c.children[words[0]]
	if !ok {
		return nil, nil, fmt.Errorf("%s has no command %s", c, words[0])
	}
	return child.find(words[1:])
}

// has reports whether c or a command under it has a flag.
func (c *command) has(flag string) bool {
	_, ok := c.flags[flag]
	for _, child := range c.children {
		ok = ok || child.has(flag)
	}
	return ok
}

// checkSynopses checks the commands and flags of each line that starts with the
// program's name, and of the indented lines that go on from it.
func (c *command) checkSynopses(text string) error {
	for line := range strings.Lines(strings.ReplaceAll(text, "\n ", " ")) {
		words, isCommand := strings.CutPrefix(line, "logchute ")
		if !isCommand {
			continue
		}
		found, _, err := c.find(strings.Fields(words))
		if err != nil {
			return err
		}
		for _, flag := range flagName.FindAllString(words, -1) {
			if !found.has(flag) {
				return fmt.Errorf("%s has no flag %s", found, flag)
			}
		}
	}
	return nil
}

// checkCall checks a whole command line, without running the command.
func (c *command) checkCall(words []string) error {
	found, rest, err := c.find(words)
	if err != nil {
		return err
	}
	given := 0
	for i := 0; i < len(rest); i++ {
		name, _, hasValue := strings.Cut(rest[i], "=")
		switch takesValue, known := found.flags[name]; {
		case !strings.HasPrefix(name, "-") || name == "-":
			given++
		case !known:
			return fmt.Errorf("%s has no flag %s", found, name)
		case name == "--help":
			return nil
		case takesValue && !hasValue:
			i++
		}
	}
	usage := strings.Join(found.arguments, " ")
	if given < len(found.arguments)-strings.Count(usage, "[") || given > len(found.arguments) && !strings.Contains(usage, "...") {
		return fmt.Errorf("%s takes the arguments %q, and is given %d", found, usage, given)
	}
	if strings.Contains(strings.Join(rest, " "), "$") {
		return nil // Only the shell knows its values.
	}
	// The flags' values are parsed before help is printed.
	if output, err := exec.Command(binary, slices.Concat(found.path, []string{"--help"}, rest)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %s", found, output)
	}
	return nil
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	const reference = "docs/operations/cli.md"
	var manual strings.Builder
	for _, p := range pages(t) {
		if strings.HasPrefix(p.path, "docs/") {
			manual.WriteString(readFile(t, p.path))
		}
	}
	named, cli := flagName.FindAllString(manual.String(), -1), readFile(t, reference)
	root := readCommands(t)
	delete(root.children, "help")
	root.children["completion"] = &command{path: []string{"completion"}} // Its commands and flags are cobra's.
	for queue := []*command{root}; len(queue) > 0; queue = queue[1:] {
		c := queue[0]
		for _, child := range c.children {
			queue = append(queue, child)
		}
		// A line may list several of one parent: logchute topic list | describe NAME.
		if !regexp.MustCompile(`logchute ` + strings.Join(c.path, `\b.* `) + `\b`).MatchString(cli) {
			t.Errorf("%s does not have %s", reference, c)
		}
		for flag := range c.flags {
			if strings.HasPrefix(flag, "--") && !slices.Contains(named, flag) {
				t.Errorf("no page names the flag %s of %s", flag, c)
				named = append(named, flag) // Once is enough.
			}
		}
	}
}
