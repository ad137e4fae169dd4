package spec

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/internal/suggest"
	"github.com/logchute/logchute/internal/units"
	"github.com/logchute/logchute/plugins/sdk"
)

const maxTasks = 256

// builder makes a [Pipeline] of a file's nodes. What it returns has holes where
// the file has mistakes, and is then thrown away.
type builder struct {
	decoder
	// text is the file, and dir its folder.
	text, dir  string
	connectors Connectors

	// What the rules that span connectors need to remember.
	pipelineName   string
	connectorNames map[string]place
	locations      []location
}

func (b *builder) pipeline(root *node) *Pipeline {
	const owner = "the pipeline"
	if !b.expect(root, mapping, owner) {
		return nil
	}
	misspelt := b.checkKeys(root, append(namesOf(pipelineOptions()), "topics", "sources", "sinks"), owner)
	own, _ := b.fields(scope{node: root, owner: owner, misspelt: misspelt}, pipelineOptions())
	b.checkPipelineName(own.field("name"))

	p := &Pipeline{Name: own.field("name").string(), Topics: map[string]Topic{}}
	topics, topicsOK := b.section(root, "topics", mapping, "")
	for _, e := range topics.entries {
		p.Topics[e.key] = b.topic(e)
	}
	sources, sourcesOK := b.section(root, "sources", sequence, "- name: web")
	for _, n := range sources.items {
		p.Sources = append(p.Sources, b.source(n))
	}
	sinks, sinksOK := b.section(root, "sinks", sequence, "- name: web")
	for _, n := range sinks.items {
		p.Sinks = append(p.Sinks, b.sink(n))
	}
	// After a slip among the sections, the connectors are probably there.
	if len(p.Sources)+len(p.Sinks) == 0 && topicsOK && sourcesOK && sinksOK && len(misspelt) == 0 {
		b.add(root.at, "the pipeline has nothing to run; add sources, sinks or both")
	}
	return p
}

// section returns a key's node, which is empty if the key is absent or of the
// wrong kind. example is an entry of a list.
func (b *builder) section(root *node, key string, want kind, example string) (n *node, ok bool) {
	switch e, _ := root.lookup(key); {
	case e.node.kind == null:
		return e.node, true
	case e.node.kind == mapping && want == sequence:
		b.add(e.node.at, `%s: expected a list; start each entry with "- ", as in %q`, key, example)
	case b.expect(e.node, want, key):
		return e.node, true
	}
	return &node{}, false
}

func (b *builder) topic(e entry) Topic {
	if strings.Contains(e.key, "${") {
		b.add(e.at, "topics: variables expand only in values, and %s is a key", quote(e.key))
	} else {
		b.checkTopicName(&value{at: e.at, label: "topics", typed: e.key, text: e.key})
	}
	if e.node.kind == null {
		return Topic{}
	}
	own, _ := b.object(e.node, topicOptions(), "topics."+e.key)
	topic := Topic{
		Partitions: int32(b.count(own.field("partitions"), math.MaxInt32)),
		Replicas:   int16(b.count(own.field("replicas"), math.MaxInt16)),
	}
	config := map[string]string{}
	for name, v := range own.field("config").fields() {
		config[name] = v.string()
	}
	if retention := own.field("retention"); retention != nil {
		if _, twice := config["retention.ms"]; twice {
			b.blame(retention, "config sets retention.ms too; keep one")
		}
		config["retention.ms"] = b.retentionMillis(retention)
	}
	if len(config) > 0 {
		topic.Config = config
	}
	return topic
}

func (b *builder) retentionMillis(v *value) string {
	if v.text == "forever" {
		return "-1"
	}
	retention, err := units.ParseDuration(v.text)
	if err != nil || retention < time.Millisecond {
		b.blame(v, "%s is not a time to keep records for; write it like 12h or 7d, or as forever", v.shown())
	}
	return strconv.FormatInt(retention.Milliseconds(), 10)
}

func (b *builder) source(n *node) Source {
	offer := b.offerFor(n)
	own, chosen, options := b.connector(n, offer.sourceRole(), offer.sinkRole())
	source := Source{Name: own.field("name").string(), Type: own.field("type").string(), Topic: own.field("topic").string()}
	source.Transforms, source.Digest = b.transforms(n), b.digest(n)
	b.checkSourceTopic(own.field("topic"), source.Name)
	if key := own.field("key"); key != nil {
		source.Key, _ = sdk.ParseFieldPath(key.text) // The decoder has checked it.
	}
	if options != nil {
		connector := offer.Sources[chosen]
		source.Local = connector.Local
		most := cmp.Or(connector.Delivery, sdk.ExactlyOnce)
		source.Delivery = cmp.Or(b.delivery(own.field("delivery"), most, source.Type+" source"), weaker(most, DefaultSourceDelivery))
		source.Connector = configure(b, options, connector.New)
	}
	return source
}

func (b *builder) sink(n *node) Sink {
	offer := b.offerFor(n)
	own, chosen, options := b.connector(n, offer.sinkRole(), offer.sourceRole())
	flush := own.field("flush")
	if flush == nil {
		flush, _ = b.object(&node{kind: mapping}, flushOptions(), "flush")
	}
	sink := Sink{
		Name:       own.field("name").string(),
		Type:       own.field("type").string(),
		Tasks:      int(b.count(own.field("tasks"), maxTasks)),
		Start:      b.start(own.field("start")),
		SkipGaps:   own.field("on_gap").string() == "skip",
		Transforms: b.transforms(n),
		FlushEvery: time.Duration(b.positive(flush.field("every"))),
		FlushSize:  b.positive(flush.field("size")),
		Digest:     b.digest(n),
	}
	b.checkSinkTopics(own.field("topics").items(), sink.Name)
	for _, topic := range own.field("topics").items() {
		sink.Topics = append(sink.Topics, topic.text)
	}
	if options != nil {
		most := cmp.Or(offer.Sinks[chosen].Delivery, sdk.AtLeastOnce)
		sink.Delivery = cmp.Or(b.delivery(own.field("delivery"), most, sink.Type+" sink"), most)
		sink.Connector = configure(b, options, offer.Sinks[chosen].New)
	}
	if locator, ok := sink.Connector.(sdk.Locator); ok {
		b.checkLocation(n.at, locator.Location())
	}
	return sink
}

func (b *builder) start(v *value) Start {
	if v == nil || v.text == "earliest" {
		return Start{}
	}
	if v.text == "latest" {
		return Start{Latest: true}
	}
	at, err := parseTime(v.text)
	switch nearest, near := suggest.Nearest(v.text, []string{"earliest", "latest"}); {
	case near:
		b.blame(v, "%s is not a place to start; did you mean %q?", v.shown(), nearest)
	case err != nil:
		b.blame(v, "%s is not a place to start; use earliest, latest or a time with its zone, like 2026-01-31T09:00:00Z", v.shown())
	case at.Unix() < 0:
		b.blame(v, "%s is before 1970, where the log's timestamps begin; use earliest", v.shown())
	}
	return Start{Time: at.UTC()}
}

// parseTime reads RFC 3339, also with a space for the T as YAML tools write it,
// and with no colon in the zone as date(1) does.
func parseTime(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	if at, err := time.Parse("2006-01-02T15:04:05Z0700", text); err == nil {
		return at, nil
	}
	return time.Parse(time.RFC3339, text)
}

// count returns a number from 1 to most, or 0 for one that is absent.
func (b *builder) count(v *value, most int64) int64 {
	if v != nil && (v.int() < 1 || v.int() > most) {
		b.blame(v, "%s is out of range; use a number from 1 to %d", v.shown(), most)
	}
	return v.int()
}

func (b *builder) positive(v *value) int64 {
	if v != nil && v.int() <= 0 {
		b.blame(v, "%s is too little; it must be more than zero", v.shown())
	}
	return v.int()
}
