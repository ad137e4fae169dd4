package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// environment looks a variable up, as os.LookupEnv does.
type environment func(name string) (string, bool)

// reference matches, in this order, an escape, a variable with an optional
// default, and the start of anything else that looks like a variable.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}|\$\{`)

// substitution is text that came from the environment.
type substitution struct{ variable, text string }

// expand replaces the variables in typed. What they hold is not scanned again.
func (env environment) expand(typed string) (text string, made []substitution, problems []error) {
	text = reference.ReplaceAllStringFunc(typed, func(match string) string {
		if match == "$${" {
			return "${"
		}
		name, fallback, hasFallback := strings.Cut(strings.TrimSuffix(match[len("${"):], "}"), ":-")
		if name == "" || strings.Contains(fallback, "${") {
			problems = append(problems, errors.New("a variable is written ${NAME} or ${NAME:-default}, and does not nest; write $${ for a plain ${"))
			return ""
		}
		held, set := env(name)
		switch {
		case held != "":
			made = append(made, substitution{name, held})
			return held
		case !set && !hasFallback:
			problems = append(problems, fmt.Errorf("the variable %s is not set; set it, or give a default: ${%[1]s:-default}", name))
		}
		return fallback
	})
	return text, made, problems
}
