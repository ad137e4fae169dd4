//go:build integration

package e2e

import (
	"os"
	"strings"
	"testing"
)

// fromKafka returns a local folder that Apache Kafka feeds.
func fromKafka(t *testing.T) destination {
	brokers := os.Getenv("KAFKA_BROKERS")
	if brokers == "" {
		t.Fatal("KAFKA_BROKERS is not set; run make test-integration, or make up SERVICE=kafka and load .cache/services/kafka.env")
	}
	return localFolder(t).from(brokers)
}

func TestKafkaSettingsThatItSpellsDifferentlyAreLeftAlone(t *testing.T) {
	t.Parallel()
	d := fromKafka(t)
	p := newProjectAt(t, d, d.head(`config: {min.cleanable.dirty.ratio: 0, cleanup.policy: "compact, delete"}`)+d.sink(1, "1h"))
	p.once()
	again := p.run("--once")
	if again.summary(); strings.Contains(again.stderr.String(), "changing the topic's settings") {
		t.Error("a second run changed the topic")
	}
}

func TestKafkaServesEveryScenario(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]func(*testing.T, destination){
		"a lone record":          landALoneRecord,
		"two hours":              alternateBetweenHours,
		"a recreated topic":      recreateTheTopic,
		"kills":                  func(t *testing.T, d destination) { killAtRandomMoments(t, d, 2) },
		"signals":                signalAtRandomMoments,
		"a frozen worker":        freezeAndWake,
		"restarted workers":      restartWorkers,
		"lost workers":           loseWorkers,
		"lost group offsets":     loseGroupOffsets,
		"a replayed range":       replayARange,
		"killed replays":         killReplays,
		"racing replays":         raceReplays,
		"replay beside the sink": replayBesideASink,
		"replay past retention":  replayPastRetention,
		"retried dead letters":   retryPastRetention,
		"replay compacted":       replayCompacted,
		"replay recreated":       replayRecreated,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, fromKafka(t))
		})
	}
}
