package settings_test

import (
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/settings"
)

func parse(t *testing.T, given map[string]string) *settings.Broker {
	t.Helper()
	b, err := settings.Parse(given)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestRetentionComesFromTheMostSpecificPlace(t *testing.T) {
	type names = map[string]string
	for _, c := range []struct {
		broker, topic names
		want          time.Duration
		value         string
		source        settings.Source
	}{
		{nil, nil, 7 * 24 * time.Hour, "604800000", settings.FromDefault},
		{names{"log.retention.hours": "2"}, nil, 2 * time.Hour, "7200000", settings.FromBroker},
		{names{"log.retention.hours": "-1"}, nil, -time.Millisecond, "-1", settings.FromBroker},
		{names{"log.retention.hours": "2", "log.retention.minutes": "3"}, nil, 3 * time.Minute, "180000", settings.FromBroker},
		{names{"log.retention.minutes": "3", "log.retention.ms": "4"}, nil, 4 * time.Millisecond, "4", settings.FromBroker},
		{names{"log.retention.ms": "4"}, names{"retention.ms": "5"}, 5 * time.Millisecond, "5", settings.FromTopic},
		{nil, names{"retention.ms": "9223372036854775807"}, 100 * 365 * 24 * time.Hour, "9223372036854775807", settings.FromTopic},
	} {
		b := parse(t, c.broker)
		topic, err := b.Topic(c.topic)
		entry, _ := b.TopicEntry(c.topic, 1, "retention.ms")
		if err != nil || topic.Retention != c.want || entry.Value != c.value || entry.Source != c.source {
			t.Errorf("%+v: got %v, %+v, %v", c, topic.Retention, entry, err)
		}
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	_, err := settings.Parse(map[string]string{
		"num.partition":             "3",
		"retention.ms":              "1",
		"log.roll.hours":            "0",
		"auto.create.topics.enable": "yes",
		"log.cleanup.policy":        "compact,shred",
		"log.segment.bytes":         "1GB",
	})
	for _, want := range []string{
		"did you mean num.partitions?",
		"the broker's default for it is log.retention.ms",
		"log.roll.hours=0: must be",
		"auto.create.topics.enable=yes: must be false or true",
		"must list one or more of compact, delete",
		"log.segment.bytes=1GB: must be a whole number from 1024",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestDescribedValuesParseBack(t *testing.T) {
	b := parse(t, nil)
	described, configs := map[string]string{}, map[string]string{}
	for _, e := range b.Entries() {
		described[e.Name] = e.Value
	}
	for _, e := range b.TopicEntries(nil, 3) {
		configs[e.Name] = e.Value
	}
	again := parse(t, described)
	want, _ := b.Topic(map[string]string{"min.insync.replicas": "2"})
	if got, err := again.Topic(configs); err != nil || got != want || again.Groups != b.Groups {
		t.Fatalf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestOnlyDefaultsYieldToASmallCluster(t *testing.T) {
	type names = map[string]string
	for _, c := range []struct {
		broker, topic          names
		size, replicas, minISR int
	}{
		{nil, nil, 1, 1, 1},
		{nil, nil, 2, 2, 1},
		{nil, nil, 3, 3, 2},
		{nil, nil, 7, 3, 2},
		{names{"default.replication.factor": "3", "min.insync.replicas": "2"}, nil, 1, 3, 2},
		{nil, names{"min.insync.replicas": "2"}, 2, 2, 2},
	} {
		b := parse(t, c.broker)
		topic, err := b.Topic(c.topic)
		if replicas, minISR := b.Replicas(c.size), topic.MinISR(c.size); err != nil || replicas != c.replicas || minISR != c.minISR {
			t.Errorf("%+v: %d replicas, %d in sync, %v", c, replicas, minISR, err)
		}
	}
}
