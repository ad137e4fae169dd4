package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// IsLoopback reports whether a host, with no port, can only mean this machine.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// atHome refuses a request that came to a loopback listener under another name. That
// is how a page looks once its site has pointed its own name at 127.0.0.1.
func (s *Server) atHome(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.cfg.Loopback && !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			Reply(w, http.StatusForbidden, fmt.Errorf(
				"the request is for host %q, and this server is on loopback; call it localhost or 127.0.0.1, and have a proxy do the same", r.Host))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// guard is the way to everything that shows data or changes anything.
func (s *Server) guard(next func(http.ResponseWriter, *http.Request, *Process)) http.Handler {
	return s.atHome(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := s.process.Load()
		if fromAnotherSite(r) {
			Reply(w, http.StatusForbidden, errors.New("the request comes from a page of another site; open the console at this server's own address"))
		} else if p == nil {
			w.Header().Set("Retry-After", "1")
			Reply(w, http.StatusServiceUnavailable, errStarting)
		} else if err := s.checkToken(r, p.Tokens); err != nil {
			w.Header().Set("WWW-Authenticate", `Bearer realm="logchute"`)
			Reply(w, http.StatusUnauthorized, err)
		} else {
			next(w, r, p)
		}
	}))
}

// fromAnotherSite goes by the headers that a browser sets and a page cannot. Unlike
// [http.CrossOriginProtection] it holds for GET too, which here can set off much reading.
func fromAnotherSite(r *http.Request) bool {
	switch site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin"); {
	case site == "same-origin": // Behind a proxy, Origin and Host differ even so.
		return false
	case site != "" && site != "none":
		return true
	case origin != "":
		page, err := url.Parse(origin)
		return err != nil || !strings.EqualFold(page.Host, r.Host)
	}
	return false
}

func (s *Server) checkToken(r *http.Request, tokens []string) error {
	if len(tokens) == 0 && s.cfg.Loopback {
		return nil
	}
	const advice = "use the one that the process was given, or the one in " + TokenFile + " in its data directory"
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if given = strings.TrimSpace(given); !strings.EqualFold(scheme, "Bearer") || given == "" {
		return errors.New("a bearer token is needed; " + advice)
	}
	sum := sha256.Sum256([]byte(given)) // Sums are of one length, so the time tells nothing.
	if !slices.ContainsFunc(tokens, func(token string) bool {
		want := sha256.Sum256([]byte(token))
		return subtle.ConstantTimeCompare(sum[:], want[:]) == 1
	}) {
		return errors.New("the token is wrong; " + advice)
	}
	return nil
}
