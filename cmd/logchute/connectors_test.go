package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write docs/connectors.md anew")

func TestTheConnectorReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/connectors.md"
	want := reference(describeConnectors(builtinConnectors()))
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("docs/connectors.md is not what the specs say (%v); run `make -C plugins reference`", err)
	}
}

func reference(connectors []describedConnector) string {
	var page strings.Builder
	page.WriteString("<!-- Generated from the connectors' specs by `make -C plugins reference`. -->\n\n# Connectors\n\n" +
		"Each type's own keys are below, and `logchute connectors [NAME]` prints the same, for [plugins](plugins.md) too. The keys\n" +
		"that every source or sink has are on the page of the [pipeline file](pipelines.md). A key with a dot is inside a mapping.\n\n" +
		"| Type | Kind | What it does |\n|---|---|---|\n")
	cell := strings.NewReplacer("|", `\|`, "\n", " ", "*", `\*`, "_", `\_`, "<", `\<`).Replace
	for _, c := range connectors {
		fmt.Fprintf(&page, "| [`%s`](#%[1]s-%s) | %[2]s | %s |\n", c.Type, c.Kind, cell(c.Summary))
	}
	for _, c := range connectors {
		fmt.Fprintf(&page, "\n## %s %s\n\n%s", c.Type, c.Kind, cell(c.Summary))
		guide := "connectors/" + c.Type + "-" + c.Kind + ".md"
		if _, err := os.Stat("../../docs/" + guide); err == nil {
			fmt.Fprintf(&page, " See [its page](%s).", guide)
		}
		page.WriteString("\n\n| Key | Takes | Default | Meaning |\n|---|---|---|---|\n")
		for _, o := range c.Options {
			if o.Required {
				o.Default = "required"
			} else if o.Default != "" {
				o.Default = "`" + o.Default + "`"
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", o.Key, o.takes(), o.Default, cell(o.Doc))
		}
	}
	return page.String()
}
