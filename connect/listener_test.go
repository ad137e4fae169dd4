package connect_test

import (
	"strings"
	"testing"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestAListenersRecordThatTheTopicRefusesIsADeadLetter(t *testing.T) {
	c, large := newCluster(t), `{"id":"`+strings.Repeat("x", 600<<10)+`"}`
	pipeline := sourcePipeline((&memorySource{endless: true}).add("a", `{"id":1}`, `{}`, large, `{"id":2}`), true)
	pipeline.Sources[0].Key = sdk.FieldPath{"id"}
	pipeline.Topics = map[string]spec.Topic{"t": {Config: map[string]string{"cleanup.policy": "compact"}}}
	if got := c.mustOnce(pipeline).Sources[0]; got.Read != 4 || got.Dead != 2 {
		t.Errorf("the counts are %+v", got)
	}
	wantEach(t, c.values("t"), []string{`{"id":1}`, `{"id":2}`})
	wantEach(t, c.values("p.in.dead"), []string{`{}`, large})
}
