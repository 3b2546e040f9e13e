package fetch

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
)

// ErrNotListed says that a host was not contacted, because [Network.Confine] did not list it.
var ErrNotListed = errors.New("not a listed host")

// Confine lets only some hosts be contacted, and none if there are none. Each is HOST:PORT, or HOST for
// the usual ports of HTTPS and HTTP.
func (n *Network) Confine(hosts []string) {
	n.listed = map[string]bool{}
	for _, host := range hosts {
		n.listed[strings.ToLower(host)] = true
	}
}

var usualPorts = map[string]string{"https": "443", "http": "80"}

// checkListed goes by the URL and not by the address that is dialled, which may be that of a proxy.
func (n *Network) checkListed(to *url.URL) error {
	if n.listed == nil {
		return nil
	}
	host := strings.ToLower(to.Host)
	usual := usualPorts[to.Scheme]
	if to.Port() == "" || to.Port() == usual {
		host = strings.TrimSuffix(host, ":"+usual)
		if n.listed[net.JoinHostPort(strings.ToLower(to.Hostname()), usual)] {
			return nil
		}
	}
	if n.listed[host] {
		return nil
	}
	return NotListedError{Host: host}
}

// NotListedError is an [ErrNotListed] that names the host.
type NotListedError struct{ Host string }

func (e NotListedError) Error() string {
	return fmt.Sprintf("%s is %v: %s %[1]s", e.Host, ErrNotListed, phrase.ListRegistry)
}

func (NotListedError) Unwrap() error { return ErrNotListed }
