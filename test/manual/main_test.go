package manual

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// clone is the repository's root, and binary the program installed from it.
var clone, binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "logchute-manual")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if clone, err = filepath.Abs("../.."); err != nil {
		log.Panic(err)
	}
	binary = filepath.Join(dir, "logchute")
	install := exec.Command("go", "install", "./cmd/logchute")
	install.Dir, install.Env = clone, append(os.Environ(), "GOBIN="+dir)
	if output, err := install.CombinedOutput(); err != nil {
		log.Panicf("install: %v\n%s", err, output)
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
