// Command reshape rewrites the benchmark's flat clickstream in another layout:
//
//	reshape shuffled|nested|wide < events.jsonl > reshaped.jsonl
//
// Shuffled records have their keys in random order, and spaces after separators. Nested
// ones group the fields in objects, and add two lists. A wide one joins ten records.
package main

import (
	"bufio"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/go-faster/jx"
)

const widening = 10

type member struct{ key, value string }

type reshaper struct {
	*rand.Rand
	joined []member
	count  int
}

func object(members []member, space string) string {
	texts := make([]string, len(members))
	for i, m := range members {
		texts[i] = `"` + m.key + `":` + space + m.value
	}
	return "{" + strings.Join(texts, ","+space) + "}"
}

func (r *reshaper) shuffled(members []member) string {
	r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return object(members, " ") + "\n"
}

func (r *reshaper) nested(members []member) string {
	values := map[string]string{}
	for _, m := range members {
		values[m.key] = m.value
	}
	group := func(keys string) string {
		var chosen []member
		for key := range strings.FieldsSeq(keys) {
			chosen = append(chosen, member{key, values[key]})
		}
		return object(chosen, "")
	}
	tags, items := make([]string, r.IntN(4)), make([]string, r.IntN(3))
	for i := range tags {
		tags[i] = fmt.Sprintf(`"test-%d"`, r.IntN(40))
	}
	for i := range items {
		sku := r.IntN(1 + r.IntN(20_000))
		items[i] = fmt.Sprintf(`{"sku":"S%05d","quantity":%d,"price":%d.99}`, sku, 1+r.IntN(3), sku%200)
	}
	return object([]member{
		{"id", values["id"]},
		{"ts", values["ts"]},
		{"visitor", group("user_id session country device user_agent is_bot")},
		{"page", group("event url referrer")},
		{"response", group("status latency_ms bytes")},
		{"tags", "[" + strings.Join(tags, ",") + "]"},
		{"items", "[" + strings.Join(items, ",") + "]"},
	}, "") + "\n"
}

func (r *reshaper) wide(members []member) (line string) {
	for _, m := range members {
		r.joined = append(r.joined, member{fmt.Sprint(m.key, r.count%widening), m.value})
	}
	if r.count++; r.count%widening == 0 {
		line, r.joined = object(r.joined, "")+"\n", nil
	}
	return line
}

func main() {
	r := &reshaper{Rand: rand.New(rand.NewPCG(1, 0))}
	layouts := map[string]func([]member) string{"shuffled": r.shuffled, "nested": r.nested, "wide": r.wide}
	if len(os.Args) != 2 || layouts[os.Args[1]] == nil {
		log.Fatal("usage: reshape shuffled|nested|wide")
	}
	in, out := bufio.NewScanner(os.Stdin), bufio.NewWriterSize(os.Stdout, 1<<20)
	for in.Scan() {
		var members []member
		err := jx.DecodeBytes(in.Bytes()).Obj(func(d *jx.Decoder, key string) error {
			value, err := d.Raw()
			members = append(members, member{key, string(value)})
			return err
		})
		if err == nil {
			_, err = out.WriteString(layouts[os.Args[1]](members))
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	if err := in.Err(); err != nil {
		log.Fatal(err)
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
