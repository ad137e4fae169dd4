package meta

import (
	"encoding/base64"
	"fmt"
)

// UUID identifies a cluster, a data directory or a topic. Zero means none.
// Its text is unpadded URL-safe base64, as Kafka's tools print it.
type UUID [16]byte

func (u UUID) String() string { return base64.RawURLEncoding.EncodeToString(u[:]) }

// IsZero reports whether u identifies nothing.
func (u UUID) IsZero() bool { return u == UUID{} }

// MarshalText implements [encoding.TextMarshaler].
func (u UUID) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (u *UUID) UnmarshalText(text []byte) error {
	raw, err := base64.RawURLEncoding.DecodeString(string(text))
	if err != nil || len(raw) != len(u) {
		return fmt.Errorf("%q is not an id of 22 base64 characters", text)
	}
	*u = UUID(raw)
	return nil
}
