// Package fetch gets bytes over HTTP from servers that drop connections, stall and limit rates.
// It knows nothing of what the bytes mean.
package fetch

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	defaultStall = 30 * time.Second
	defaultPause = time.Second
	// A caching proxy may fetch a whole file before it answers, so an answer may take as long as several stalls.
	stallsPerAnswer = 4
)

// Network says how servers are reached. The zero value is ready. Change it only before its first use.
type Network struct {
	// PlainHTTP lists the hosts, as HOST or HOST:PORT, that the user trusts without TLS.
	PlainHTTP []string
	// Stall is how long a download may bring nothing, and Pause is the wait before the second try.
	Stall, Pause time.Duration

	authorities *x509.CertPool  // nil for the system's
	listed      map[string]bool // nil if any host may be contacted

	once        sync.Once
	connections http.RoundTripper
}

// Trust adds certificate authorities, in PEM form, to those of the system.
func (n *Network) Trust(certificates []byte) error {
	if n.authorities == nil {
		system, err := x509.SystemCertPool()
		if err != nil {
			return err
		}
		n.authorities = system
	}
	if !n.authorities.AppendCertsFromPEM(certificates) {
		return errors.New("it holds no certificate in PEM form")
	}
	return nil
}

// IsPlainByChoice reports whether the user has allowed plain HTTP for a host, which may have a port.
func (n *Network) IsPlainByChoice(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return slices.ContainsFunc(n.PlainHTTP, func(chosen string) bool {
		return strings.EqualFold(chosen, host) || strings.EqualFold(strings.Trim(chosen, "[]"), name)
	})
}

// mayCarrySecrets reports whether a request is encrypted, stays on this machine, or is plain by choice.
func (n *Network) mayCarrySecrets(to *url.URL) bool {
	if to.Scheme == "https" || n.IsPlainByChoice(to.Host) {
		return true
	}
	name := strings.ToLower(to.Hostname())
	ip, err := netip.ParseAddr(name)
	if err == nil {
		return ip.IsLoopback()
	}
	return name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func (n *Network) stall() time.Duration { return cmp.Or(n.Stall, defaultStall) }

// pool returns the connections that all sessions share.
func (n *Network) pool() http.RoundTripper {
	n.once.Do(func() {
		if n.connections != nil {
			return
		}
		n.connections = &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: defaultStall}).DialContext,
			TLSClientConfig:       &tls.Config{RootCAs: n.authorities},
			TLSHandshakeTimeout:   defaultStall,
			ResponseHeaderTimeout: stallsPerAnswer * n.stall(),
			IdleConnTimeout:       defaultStall,
			MaxIdleConnsPerHost:   mostRuns,
			DisableCompression:    true, // offsets and hashes are those of the bytes as they are stored
			// HTTP/2 stays off: a second try must get a new connection, and an idle range must fill no buffers.
		}
	})
	return n.connections
}
