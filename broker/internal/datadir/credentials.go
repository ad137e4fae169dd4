package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// credentialsFile exists while a holder that has a built-in user runs. Only the
// holder's account can read it.
const credentialsFile = "credentials.json"

// Credentials let whoever can read them into the holder as its built-in user.
type Credentials struct {
	// Secret is empty if the holder asks for nothing.
	Secret []byte `json:"secret"`
	TLS    bool   `json:"tls"`
	SASL   bool   `json:"sasl"`
}

// Share leaves credentials in a locked directory, in place of a dead holder's.
func Share(dir string, c Credentials) error {
	// A new file cannot have a wider mode, nor be open in another process.
	if err := Unshare(dir); err != nil || !c.TLS && !c.SASL {
		return err
	}
	f, err := os.OpenFile(filepath.Join(dir, credentialsFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(f).Encode(c), f.Close())
}

// Unshare removes the credentials, if there are any.
func Unshare(dir string) error {
	if err := os.Remove(filepath.Join(dir, credentialsFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Shared returns the credentials that a holder left before it announced its address.
func Shared(dir string) (c Credentials, err error) {
	path := filepath.Join(dir, credentialsFile)
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return c, nil
	case errors.Is(err, fs.ErrPermission):
		return c, fmt.Errorf("%w; run this as the account that runs the broker, or use --brokers and a user of your own", err)
	case err != nil:
		return c, err
	case json.Unmarshal(data, &c) != nil:
		// The parser's own error could quote the secret.
		return c, fmt.Errorf("%s is damaged; restart the broker to write it again", path)
	}
	return c, nil
}
