package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// split parts a shell block into its commands and the output that it shows.
func (b block) split() (script, output string) {
	if b.lang == "sh" {
		return b.text, ""
	}
	for line := range strings.Lines(b.text) {
		if command, prompted := strings.CutPrefix(line, "$ "); prompted || strings.HasSuffix(script, "\\\n") {
			script += command
		} else {
			output += line
		}
	}
	return script, output
}

var (
	// token is, in this order: a comment, a redirection, a word, and what ends a command.
	token       = regexp.MustCompile(`#.*|\d?[<>]+&? *[^\s|;&()]+|(?:'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^)]*\)|\\.|[^\s'"|;&()<>])+|[\n|;&()]`)
	redirection = regexp.MustCompile(`^\d?[<>]`)
	assignment  = regexp.MustCompile(`^\w+=`)
	testName    = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Benchmark)\w+)`)
)

// calls returns the words of each command in a script. It knows only as much
// shell as examples use, and leaves the syntax to bash.
func calls(script string) [][]string {
	all, unquote := [][]string{nil}, strings.NewReplacer(`'`, "", `"`, "")
	for _, word := range token.FindAllString(strings.ReplaceAll(script, "\\\n", " "), -1) {
		switch last := &all[len(all)-1]; {
		case word[0] == '#', redirection.MatchString(word):
		case len(word) == 1 && strings.ContainsAny(word, "\n|;&()"):
			all = append(all, nil)
		case len(*last) > 0 || !assignment.MatchString(word) && !slices.Contains([]string{"!", "sudo", "do", "then", "exec"}, word):
			*last = append(*last, unquote.Replace(word))
		}
	}
	return slices.DeleteFunc(all, func(words []string) bool { return words == nil })
}

// checkScript checks a script's syntax, and its calls of what the clone provides.
func (c *command) checkScript(b block, script string) error {
	if output, err := exec.Command("bash", "-n", "-c", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	for _, words := range calls(script) {
		if err := c.checkWords(b, words); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) checkWords(b block, words []string) error {
	switch program := words[0]; {
	case path.Base(program) == "logchute":
		return c.checkCall(words[1:])
	case program == "make" && b.note != "run":
		return checkMake(b.page, words[1:])
	case program == "go" && slices.Contains(words, "test"):
		return checkGoTest(words)
	}
	for _, word := range words {
		if strings.HasPrefix(word, "test/") || strings.HasPrefix(word, "deploy/") || word == words[0] && strings.HasPrefix(word, "examples/") {
			if _, err := os.Stat(filepath.Join(clone, word)); err != nil {
				return err
			}
		}
	}
	if wrapped := slices.Index(words, "--"); wrapped >= 0 && wrapped+1 < len(words) {
		return c.checkWords(b, words[wrapped+1:])
	}
	return nil
}

// checkMake looks for targets in the Makefile beside the page, or else the clone's.
func checkMake(page string, args []string) error {
	dir := path.Dir(page)
	if len(args) > 1 && args[0] == "-C" {
		dir, args = args[1], args[2:]
	}
	makefile, err := os.ReadFile(filepath.Join(clone, dir, "Makefile"))
	if err != nil {
		makefile, err = os.ReadFile(filepath.Join(clone, "Makefile"))
	}
	for _, arg := range args {
		if commandName.MatchString(arg) && !strings.Contains(string(makefile), "\n"+arg+":") {
			return fmt.Errorf("make has no target %s", arg)
		}
	}
	return err
}

// checkGoTest wants each pattern to match a test in the packages, since go test passes when none does.
func checkGoTest(words []string) error {
	var names []string
	for _, word := range words {
		if !strings.HasPrefix(word, "./") || strings.HasSuffix(word, "...") {
			continue
		}
		files, _ := filepath.Glob(filepath.Join(clone, word, "*_test.go")) // A bad pattern finds none.
		if len(files) == 0 {
			return fmt.Errorf("there are no tests in %s", word)
		}
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			for _, match := range testName.FindAllSubmatch(source, -1) {
				names = append(names, string(match[1]))
			}
		}
	}
	for i, word := range words[:len(words)-1] {
		if top, _, _ := strings.Cut(words[i+1], "/"); slices.Contains([]string{"-run", "-fuzz", "-bench"}, word) && top != "^$" && names != nil {
			if pattern, err := regexp.Compile(top); err != nil || !slices.ContainsFunc(names, pattern.MatchString) {
				return fmt.Errorf("no test matches %s %s", word, top)
			}
		}
	}
	return nil
}
