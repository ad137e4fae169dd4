package column

import (
	"flag"
	"log"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	if os.Getenv("LOGCHUTE_SOAK") != "" {
		if err := flag.Set("rapid.checks", "20000"); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(m.Run())
}
