// Package keypair serves a TLS certificate from files that may be renewed while
// the process runs. It imports nothing from the project.
package keypair

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// recheck is the least time between two looks at the files.
const recheck = time.Second

// Files is a certificate and its key, in PEM. It is safe for concurrent use.
type Files struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu      sync.Mutex
	checked time.Time
	seen    []byte // what both files held then
	current *tls.Certificate
}

// Load reads the files for the first time.
func Load(certFile, keyFile string, logger *slog.Logger) (*Files, error) {
	f := &Files{certFile: certFile, keyFile: keyFile, logger: logger}
	if _, err := f.read(); err != nil {
		return nil, err
	}
	return f, nil
}

// GetCertificate is for the field of [tls.Config]. While the files are half
// renewed, or damaged, it gives the last pair that matched.
func (f *Files) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.checked) < recheck {
		return f.current, nil
	}
	if changed, err := f.read(); changed && err != nil {
		f.logger.Warn("keeping the last certificate", "error", err)
	} else if changed {
		f.logger.Info("loaded a new certificate", "file", f.certFile)
	}
	return f.current, nil
}

func (f *Files) read() (changed bool, err error) {
	f.checked = time.Now()
	cert, certErr := os.ReadFile(f.certFile)
	key, keyErr := os.ReadFile(f.keyFile)
	both := bytes.Join([][]byte{cert, key}, []byte{0})
	if bytes.Equal(both, f.seen) {
		return false, nil
	}
	f.seen = both
	if err := errors.Join(certErr, keyErr); err != nil {
		return true, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return true, fmt.Errorf("certificate %s with key %s: %w", f.certFile, f.keyFile, err)
	}
	f.current = &pair
	return true, nil
}
