package serve_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestAPluginCompilesNoneOfTheBrokerOrTheStores(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".", "../sdk", "../sdktest").Output()
	if err != nil || !strings.Contains(string(output), "go-plugin") {
		t.Fatalf("go list: %v\n%s", err, output)
	}
	heavy := regexp.MustCompile(`(?m)^.*(logchute/(broker|connect|cmd)|aws|hdfs|krb5|franz-go|parquet|raft|serf).*$`)
	if found := heavy.FindAllString(string(output), -1); found != nil {
		t.Errorf("a plugin compiles %q", found)
	}
}
