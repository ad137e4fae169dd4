// Command events writes the benchmark's clickstream as JSON Lines:
//
//	events COUNT SEED > events.jsonl
//
// A record has 14 flat fields in about 325 bytes, and the records span six
// hours in order. Ids are above 2^53, so that passing one through a float shows.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"
)

type visitor struct {
	user                            int
	session, country, device, agent string
	bot                             bool
}

type event struct {
	ID        int64   `json:"id"`
	Time      string  `json:"ts"`
	User      int     `json:"user_id"`
	Session   string  `json:"session"`
	Event     string  `json:"event"`
	URL       string  `json:"url"`
	Referrer  *string `json:"referrer"`
	Country   string  `json:"country"`
	Device    string  `json:"device"`
	UserAgent string  `json:"user_agent"`
	Status    int     `json:"status"`
	Latency   float64 `json:"latency_ms"`
	Bytes     int64   `json:"bytes"`
	Bot       bool    `json:"is_bot"`
}

type generator struct{ *rand.Rand }

// skewed picks the nth of some words about 1/n as often as the first.
func (g generator) skewed(words string) string {
	choices := strings.Fields(words)
	return choices[int(math.Pow(float64(len(choices)+1), g.Float64()))-1]
}

func (g generator) logNormal(mu, sigma float64) float64 { return math.Exp(mu + sigma*g.NormFloat64()) }

func (g generator) visitor() visitor {
	return visitor{
		user:    1 + g.IntN(5_000_000),
		session: fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", g.Uint32(), g.IntN(1<<16), g.IntN(1<<12), g.IntN(1<<16), g.Int64N(1<<48)),
		country: g.skewed("US CN IN JP DE BR GB FR KR CA IT MX ES AU ID NL TR CH PL SE BE AR NO AT IE IL TH SG DK MY ZA PH VN EG CL FI CZ PT PE NZ"),
		device:  g.skewed("phone desktop tablet console"),
		agent: fmt.Sprintf("Mozilla/5.0 (%s) %s/%s",
			g.skewed("Android Win64 iPhone Mac Linux"), g.skewed("Chrome Safari Firefox"), g.skewed("131 130")),
		bot: g.IntN(33) == 0,
	}
}

func (g generator) event(id int64, at time.Time, who visitor) event {
	sections := [...]string{"garden", "music", "games", "tools", "sport", "pets", "baby", "décor"}
	page := int(math.Pow(200_000, g.Float64()))
	e := event{
		ID: id, Time: at.Format("2006-01-02T15:04:05.000Z"), User: who.user, Session: who.session,
		Event:   g.skewed("view click scroll search compare signup share order"),
		URL:     fmt.Sprintf("/%s/%d", sections[page%len(sections)], page),
		Country: who.country, Device: who.device, UserAgent: who.agent, Bot: who.bot,
		Status: 200, Latency: math.Round(g.logNormal(4, 0.8)*100) / 100, Bytes: int64(g.logNormal(9, 1.2)),
	}
	if g.IntN(50) == 0 {
		e.URL += `?q="` + sections[g.IntN(len(sections))] + `"`
	}
	if g.IntN(10) >= 3 {
		e.Referrer = new("https://" + g.skewed("search video chat blog shop wiki") + ".example/")
	}
	if g.IntN(12) == 0 {
		e.Status = [...]int{302, 304, 404, 503}[g.IntN(4)]
	}
	return e
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: events COUNT SEED")
	}
	count, countErr := strconv.ParseInt(os.Args[1], 10, 64)
	seed, seedErr := strconv.ParseUint(os.Args[2], 10, 64)
	if countErr != nil || seedErr != nil || count < 1 {
		log.Fatal("COUNT and SEED must be positive whole numbers")
	}
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	active := make([]visitor, 5000)
	for i := range active {
		active[i] = g.visitor()
	}
	out := bufio.NewWriterSize(os.Stdout, 1<<20)
	encoder := json.NewEncoder(out)
	start, step := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), 6*time.Hour/time.Duration(count)
	for i := range count {
		who := &active[g.IntN(len(active))]
		if g.IntN(10) == 0 {
			*who = g.visitor()
		}
		if err := encoder.Encode(g.event(1<<53+1+i, start.Add(time.Duration(i)*step), *who)); err != nil {
			log.Fatal(err)
		}
	}
	if err := out.Flush(); err != nil {
		log.Fatal(err)
	}
}
