//go:build integration

package clients

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The main classes behind Kafka's scripts, under org.apache.kafka.tools.
const (
	topics         = "TopicCommand"
	acls           = "AclCommand"
	configs        = "ConfigCommand"
	producer       = "ConsoleProducer"
	consumer       = "consumer.ConsoleConsumer"
	groups         = "consumer.group.ConsumerGroupCommand"
	getOffsets     = "GetOffsetShell"
	deleteRecords  = "DeleteRecordsCommand"
	logDirs        = "LogDirsCommand"
	reassign       = "reassign.ReassignPartitionsCommand"
	leaderElection = "LeaderElectionCommand"
	quorum         = "MetadataQuorumCommand"
	transactions   = "TransactionsCommand"
	dumpLog        = "DumpLogSegments"
)

// jvm is a running Tools.java.
type jvm struct {
	commands io.Writer
	results  *bufio.Reader
}

func startJVM(t *testing.T) *jvm {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	cmd := exec.CommandContext(ctx, "java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-cp", kafkaVariable(t, "KAFKA_CLASSPATH"), "Tools.java")
	cmd.Stderr = t.Output()
	commands, err := cmd.StdinPipe()
	check(t, err)
	results, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // It was killed.
	})
	return &jvm{commands: commands, results: bufio.NewReader(results)}
}

// shell runs the tools of one test against one cluster.
type shell struct {
	*jvm
	t     *testing.T
	nodes []node
}

// output is what a tool printed, with each run of blanks made one space.
type output struct {
	t             *testing.T
	command, text string
	status        int
}

var blanks = regexp.MustCompile(`[ \t]+`)

func (s shell) try(stdin, tool, arguments string) output {
	s.t.Helper()
	out := output{t: s.t, command: tool + " " + arguments}
	if tool != dumpLog {
		arguments = "--bootstrap-server " + s.nodes[0].Addr() + " " + arguments
	}
	fields := append([]string{"org.apache.kafka.tools." + tool, stdin}, strings.Fields(arguments)...)
	for i, field := range fields {
		fields[i] = base64.StdEncoding.EncodeToString([]byte(field))
	}
	_, err := fmt.Fprintln(s.commands, strings.Join(fields, ","))
	check(s.t, err)
	line, err := s.results.ReadString('\n')
	if err != nil {
		s.t.Fatalf("%s: the JVM has ended: %v", out.command, err)
	}
	status, encoded, _ := strings.Cut(line, " ")
	_, err = fmt.Sscan(status, &out.status)
	check(s.t, err)
	text, err := base64.StdEncoding.DecodeString(encoded)
	check(s.t, err)
	out.text = blanks.ReplaceAllString(string(text), " ")
	return out
}

// Several tools report an error and still exit with 0.
var complaint = regexp.MustCompile(`Exception|\bERROR\b|Error:`)

// feed runs a tool that must succeed.
func (s shell) feed(stdin, tool, arguments string) output {
	s.t.Helper()
	out := s.try(stdin, tool, arguments)
	if out.status != 0 || complaint.MatchString(out.text) {
		s.t.Fatalf("%s exited with %d:\n%s", out.command, out.status, out.text)
	}
	return out
}

func (s shell) run(tool, arguments string) output {
	s.t.Helper()
	return s.feed("", tool, arguments)
}

// await runs a tool until it prints a match of each pattern.
func (s shell) await(tool, arguments string, patterns ...string) {
	s.t.Helper()
	eventually(s.t, func() error { return s.try("", tool, arguments).lacks(patterns) })
}

func (o output) lacks(patterns []string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(o.text) {
			return fmt.Errorf("%s printed no match of %q:\n%s", o.command, pattern, o.text)
		}
	}
	return nil
}

func (o output) has(patterns ...string) {
	o.t.Helper()
	check(o.t, o.lacks(patterns))
}
