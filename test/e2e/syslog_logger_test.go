//go:build integration

package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestLoggerFeedsTheShippedSyslogPipeline(t *testing.T) {
	t.Setenv("TZ", "JST-9") // For logger, whose RFC 3164 times are local.
	p := shippedProject(t, "TZ=Asia/Tokyo")
	run := p.start("run", "pipelines/syslog.yaml", "--json")
	formats := map[string]string{}
	for _, transport := range []string{"--udp", "--tcp", "--tcp --octet-count"} {
		for _, format := range []string{"rfc3164", "rfc5424"} {
			message := transport + " café " + format
			if transport != "--tcp" {
				message += "\nand a second line"
			}
			formats[message] = format
			p.logger(run.listening(transport[2:5]), append(strings.Fields(transport), "--"+format, "--priority", "local3.err", "--tag", "shop", "--id=42",
				"--sd-id", "order@1", "--sd-param", `total="9.50"`, "--", message)...)
		}
	}
	for _, value := range p.awaitTopic(run, "syslog", len(formats)) {
		var got struct {
			Format, Facility, Severity, Host, App, Message, Raw string
			Time                                                time.Time
			ReceivedAt                                          time.Time                    `json:"received_at"`
			ProcID                                              string                       `json:"proc_id"`
			Data                                                map[string]map[string]string `json:"structured_data"`
		}
		check(t, json.Unmarshal([]byte(value), &got))
		if got.Format == "" || got.Format != formats[got.Message] || got.Facility != "local3" || got.Severity != "err" || got.Host == "" ||
			got.App != "shop" || got.ProcID != "42" || got.Raw != "" || got.Time.Sub(got.ReceivedAt).Abs() > time.Hour ||
			got.Format == "rfc5424" && got.Data["order@1"]["total"] != "9.50" {
			t.Errorf("the record %s is not what was sent", value)
		}
		delete(formats, got.Message)
	}
	p.wantLandedBy(run, "pipelines/syslog.yaml", 6)
}
