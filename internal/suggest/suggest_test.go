package suggest

import "testing"

func TestNearestCorrectsSlipsAndNothingElse(t *testing.T) {
	choices := []string{"topic", "topics", "type", "partition", "by", "on_gap"}
	for word, want := range map[string]string{
		"tpye":       "type",
		"Topic":      "topic",
		"topicss":    "topics",
		"partitions": "partition",
		"on-gap":     "on_gap",
		"zz":         "",
		"retention":  "",
		"":           "",
	} {
		if got, ok := Nearest(word, choices); got != want || ok != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}
