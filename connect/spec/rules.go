package spec

import (
	"regexp"
	"strings"
)

// A connector's group is <pipeline>.<connector>, and its internal topics add a
// suffix to that. Neither name has a dot, so no two pipelines share a group.
const (
	deadSuffix      = ".dead"
	positionsSuffix = ".positions"

	maxTopicName = 249 // as in Kafka
	maxName      = 100 // two of them, and a suffix, fit in a topic's name
)

var (
	nameSyntax  = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	topicSyntax = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
)

func (b *builder) checkName(v *value) bool {
	switch {
	case v == nil:
	case !nameSyntax.MatchString(v.text):
		b.blame(v, "%s cannot be part of a group's or a topic's name; use only a-z, A-Z, 0-9, _ and -", v.shown())
	case len(v.text) > maxName:
		b.blame(v, "%s is too long; use at most %d characters", v.shown(), maxName)
	default:
		return true
	}
	return false
}

func (b *builder) checkPipelineName(v *value) {
	if b.checkName(v) {
		b.pipelineName = v.text
	}
}

// checkConnectorName ignores letter case, as the file systems that hold topics
// may.
func (b *builder) checkConnectorName(v *value) {
	if !b.checkName(v) {
		return
	}
	name := strings.ToLower(v.text)
	if other, taken := b.connectorNames[name]; taken {
		b.blame(v, "%s is also the name on line %d; each source and sink needs its own", v.shown(), other.line)
		return
	}
	b.connectorNames[name] = v.at
}

func (b *builder) checkTopicName(v *value) {
	switch {
	case strings.Contains(v.text, ","):
		b.blame(v, "%s is not a topic's name; a sink takes several as a list, like [a, b]", v.shown())
	case !topicSyntax.MatchString(v.text), v.text == ".", v.text == "..":
		b.blame(v, "%s is not a topic's name; use a-z, A-Z and 0-9, with any of . _ and -", v.shown())
	case len(v.text) > maxTopicName:
		b.blame(v, "%s is too long for a topic; use at most %d characters", v.shown(), maxTopicName)
	}
}

func (b *builder) checkSourceTopic(topic *value, source string) {
	if topic == nil {
		return
	}
	b.checkTopicName(topic)
	switch topic.text {
	case b.pipelineName + "." + source + deadSuffix:
		b.blame(topic, "%s is where this source sends its dead letters; write to another topic", topic.shown())
	case b.pipelineName + "." + source + positionsSuffix:
		b.blame(topic, "%s is where this source keeps its positions; write to another topic", topic.shown())
	}
}

func (b *builder) checkSinkTopics(topics []*value, sink string) {
	seen := map[string]bool{}
	for _, topic := range topics {
		b.checkTopicName(topic)
		switch {
		case seen[topic.text]:
			b.blame(topic, "%s is in the list twice; keep one", topic.shown())
		case topic.text == b.pipelineName+"."+sink+deadSuffix:
			b.blame(topic, "%s holds this sink's own dead letters, which would go round for ever; read it with another sink", topic.shown())
		}
		seen[topic.text] = true
	}
}

// location is where a sink writes. It ends in a slash.
type location struct {
	at   place
	path string
}

// checkLocation keeps sinks out of each other's folders, where readers would
// take the files of both for one table. It never shows a location, which may
// have come from a variable.
func (b *builder) checkLocation(at place, path string) {
	if path == "" {
		return
	}
	path = strings.TrimRight(path, "/") + "/"
	for _, other := range b.locations {
		var relation string
		switch {
		case path == other.path:
			relation = "to the same place as"
		case strings.HasPrefix(path, other.path):
			relation = "inside the folder of"
		case strings.HasPrefix(other.path, path):
			relation = "to a folder that holds that of"
		default:
			continue
		}
		b.add(at, "this sink writes %s the sink on line %d; give each a folder of its own", relation, other.at.line)
		return
	}
	b.locations = append(b.locations, location{at, path})
}
