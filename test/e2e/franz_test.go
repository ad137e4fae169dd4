//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const kgoPackage = "github.com/twmb/franz-go/pkg/kgo"

var (
	kgoTest = regexp.MustCompile(`(?ms)^func (Test\w+)\(t \*testing\.T\) \{$.*?^\}$`)
	// The rest of the package's tests never reach KGO_SEEDS.
	kgoUsesBroker = regexp.MustCompile(`newTestClient\(|testClientOpts\(|tmpTopic|adm\(\)|scramSeeds|oauthSeeds`)
	// These are the features for want of which a test may skip itself.
	kgoMissing = regexp.MustCompile(`KIP-848|share groups|OAUTHBEARER|still takes produce v2`)
)

// kgoTests names those of franz-go's tests that need a broker.
func kgoTests(t *testing.T) (names []string) {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", kgoPackage).Output()
	check(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "*_test.go"))
	check(t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		check(t, err)
		for _, test := range kgoTest.FindAllSubmatch(source, -1) {
			if kgoUsesBroker.Match(test[0]) {
				names = append(names, string(test[1]))
			}
		}
	}
	return names
}

func TestFranzGoPassesItsOwnTestsOnThreeNodes(t *testing.T) {
	tests := kgoTests(t)
	if scale(0, 1) == 0 {
		tests = []string{"TestTxnEtl", "TestSCRAMAuth", "TestSCRAMAuthBadCredentials"}
	}
	c := newCluster(newProject(t, ""), "broker")
	password := strings.TrimSpace(c.succeed("user", "add", "franz", "--generate", "--data-dir", "guarded"))
	guarded := c.start("broker", "--auth", "--data-dir", "guarded").brokerAddress()
	cmd := exec.CommandContext(t.Context(), "go", "test", "-json", "-vet", "off", "-count", "1", "-parallel", "8", "-timeout", "10m",
		"-run", "^("+strings.Join(tests, "|")+")$", kgoPackage)
	cmd.Env = append(os.Environ(), "KGO_SEEDS="+c.seeds(), "KGO_TEST_RF=3", fmt.Sprint("KGO_TEST_RECORDS=", scale(1000, 20_000)), "KGO_LOG_LEVEL=none",
		"KGO_TEST_SCRAM_SEEDS="+guarded, "KGO_TEST_SCRAM=franz:"+password)
	stream, failure := cmd.CombinedOutput()

	outputs, results := map[string]string{}, map[string]string{}
	for line := range strings.Lines(string(stream)) {
		var event struct{ Action, Test, Output string }
		if json.Unmarshal([]byte(line), &event) != nil {
			event.Output = line
		}
		if outputs[event.Test] += event.Output; event.Test != "" && event.Action != "output" {
			results[event.Test] = event.Action
		}
	}
	counts := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(results)) {
		counts[results[name]]++
		if feature := kgoMissing.FindString(outputs[name]); results[name] == "skip" && feature != "" {
			t.Logf("skipped %s: %s", name, feature)
		} else if results[name] != "pass" {
			t.Errorf("%s: %s\n%.4000s", name, results[name], outputs[name])
		}
	}
	t.Log(counts)
	if failure != nil || results["TestTxnEtl"] != "pass" {
		t.Fatalf("go test: %v\n%s", failure, outputs[""])
	}
}
