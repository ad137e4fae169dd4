package syslog

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const testLimit = 16

// frames returns each frame's text, and after a bar the end of any flaw.
func frames(stream io.Reader) (all []string) {
	_ = readFrames(stream, testLimit, func(f frame) bool {
		text := string(f.text)
		if f.flaw != "" {
			text += "|" + strings.TrimPrefix(f.flaw, tooLong(testLimit)+"; this is ")
		}
		all = append(all, text)
		return true
	})
	return all
}

var streams = map[string][]string{
	"<1>a\n<1>b\r\n\n<1>c\x00<1>d":    {"<1>a", "<1>b", "<1>c", "<1>d"},
	"6 <1>a\nb4 <1>c\n5 <1>d\n":       {"<1>a\nb", "<1>c", "<1>d"},
	"4 <1>a<1>b\n4 <1>c5 hello":       {"<1>a", "<1>b", "<1>c", "hello"},
	"2026 was\n0 <1>\n7\n12-31 x\n9 ": {"2026 was", "0 <1>", "7", "12-31 x", "9 "},
	"1234567890 <1>\n":                {"1234567890 <1>"},
	"999999999 <1>a":                  {"<1>a|the connection ended after 4 of its 999999999 bytes"},
	"<1>4567890123456\r\n":            {"<1>4567890123456"},
	"<1>45678901234567\n<1>a\n":       {"<1>45678901234567|part 1", "<1>a"},
	"20 <1>456789012345678904 <1>a":   {"<1>4567890123456|part 1", "7890|part 2", "<1>a"},
}

func TestStreamsAreDividedByEitherFraming(t *testing.T) {
	for stream, want := range streams {
		if got := frames(strings.NewReader(stream)); !slices.Equal(got, want) {
			t.Errorf("%q gives %q; want %q", stream, got, want)
		}
	}
}

func TestALineThatABreakCutsShortIsFlawed(t *testing.T) {
	got := frames(io.MultiReader(strings.NewReader("<1>a\n<1>b"), iotest.ErrReader(errors.New("reset"))))
	if want := []string{"<1>a", "<1>b|the connection broke before its end"}; !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}

func FuzzReadFrames(f *testing.F) {
	for stream := range streams {
		f.Add(stream)
	}
	// Framing may take these, and nothing else.
	withoutFraming := func(text string) string {
		return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(padding+" 0123456789", r) }), "")
	}
	f.Fuzz(func(t *testing.T, stream string) {
		if whole, slow := frames(strings.NewReader(stream)), frames(iotest.OneByteReader(strings.NewReader(stream))); !slices.Equal(whole, slow) {
			t.Fatalf("it gives %q at once, and %q a byte at a time", whole, slow)
		}
		var kept []byte
		_ = readFrames(strings.NewReader(stream), testLimit, func(f frame) bool {
			if len(f.text) == 0 || len(f.text) > testLimit && f.flaw == "" || len(f.text) > testLimit+2 {
				t.Fatalf("a frame has %d bytes", len(f.text))
			}
			kept = append(kept, f.text...)
			return true
		})
		if withoutFraming(string(kept)) != withoutFraming(stream) {
			t.Fatalf("only %q was kept", kept)
		}
		// Whatever a message holds, its count carries it whole.
		if message := "<" + stream + ">"; len(message) <= testLimit {
			if got := frames(strings.NewReader(counted(message) + counted(message))); !slices.Equal(got, []string{message, message}) {
				t.Fatalf("counted, it gives %q", got)
			}
		}
	})
}
