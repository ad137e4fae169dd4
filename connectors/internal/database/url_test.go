package database

import (
	"strings"
	"testing"
)

// FuzzURL types a password into a URL with no escaping, as people do.
func FuzzURL(f *testing.F) {
	for _, seed := range []string{"", "@", "/", "?", "#", "%", " ", ":", "1/", "1?a=", "1#", "@h/", "%2F"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, awkward string) {
		const secret = "hunter2"
		u, err := ParseURL("postgres://user:"+awkward+secret+"@host/db", "postgres")
		if err != nil {
			if strings.Contains(err.Error(), secret) {
				t.Fatal(err)
			}
		} else if password, _ := u.User.Password(); u.Host != "host" || u.Path != "/db" || !strings.HasSuffix(password, secret[2:]) {
			t.Fatalf("part of the password is taken for something else: %#v", u)
		}
	})
}

func TestAURLNeedsItsScheme(t *testing.T) {
	for _, text := range []string{"host=db password=hunter2", "jdbc:postgresql://db", "user:hunter2@tcp(db)/shop"} {
		if _, err := ParseURL(text, "postgres", "mysql"); err == nil || !strings.HasPrefix(err.Error(), "it must start with postgres:// or mysql://") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
