// Package database is what the postgres and sql sources share: URLs that keep
// their passwords to themselves, connections to PostgreSQL, and the way from a
// row's cells to a batch of JSON records.
//
// Of Logchute the package imports only plugins/sdk.
package database

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

// ConnectTimeout bounds an attempt to connect, unless the URL has its own.
const ConnectTimeout = 15 * time.Second

// ParseURL checks a database's URL, which must have one of the schemes. Its
// errors quote nothing: in a malformed URL any part may be the password.
func ParseURL(text string, schemes ...string) (*url.URL, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	if !slices.Contains(schemes, scheme) {
		return nil, fmt.Errorf("it must start with %s://, as in %s://user:password@host/database", strings.Join(schemes, ":// or "), schemes[0])
	}
	u, err := url.Parse(text)
	if err == nil {
		_, err = url.ParseQuery(u.RawQuery)
	}
	// After a / ? or # in the password, the rest of it would pass for a database's
	// name, and be shown as one.
	hostEnd := strings.IndexAny(rest, "/?")
	if err != nil || strings.Contains(rest, "#") || hostEnd >= 0 && strings.Contains(rest[hostEnd:], "@") {
		return nil, errors.New("it is not a URL; check the port, and in names and passwords write / ? # @ % and space as %2F %3F %23 %40 %25 and %20")
	}
	return u, nil
}
