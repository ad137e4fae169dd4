package hdfscluster

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

//go:embed pom.xml
var pom []byte

// CacheDir returns the .cache folder of the checkout that holds the working folder.
func CacheDir(ctx context.Context) (string, error) {
	gomod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(gomod))), ".cache"), nil
}

// install fetches Hadoop's jars, once for each version of pom.xml, and returns
// their class path.
func install(ctx context.Context) (string, error) {
	cache, err := CacheDir(ctx)
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, fmt.Sprintf("hadoop-%.4x", sha256.Sum256(pom)))
	if err := os.MkdirAll(home, 0o777); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(home, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	jars := filepath.Join(home, "jars")
	classPath := filepath.Join(jars, "*")
	if _, err := os.Stat(jars); err == nil {
		return classPath, nil
	}
	if err := os.WriteFile(filepath.Join(home, "pom.xml"), pom, 0o666); err != nil {
		return "", err
	}
	mvn := exec.CommandContext(ctx, "mvn", "--batch-mode", "--quiet", "-Dmaven.repo.local="+filepath.Join(cache, "maven"),
		"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+jars+".partial")
	mvn.Dir = home
	if output, err := mvn.CombinedOutput(); err != nil {
		return "", fmt.Errorf("install Hadoop with mvn: %w\n%s", err, output)
	}
	return classPath, os.Rename(jars+".partial", jars)
}
