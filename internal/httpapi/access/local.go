package access

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// IsLoopback reports whether only this machine can reach a listener at HOST:PORT.
// Of names it trusts only localhost: what another resolves to can change.
func IsLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr) // A malformed address has no host.
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// CheckBrowser refuses a request that another site's page may have made, for a
// server that asks for no token. Clients other than browsers need only call it
// by an IP address, by localhost, or by one of hosts, in which * stands for any name.
func CheckBrowser(r *http.Request, hosts []string) error {
	// DNS rebinding: to the browser, a site that points its own name at this machine is same-origin.
	if name := (&url.URL{Host: r.Host}).Hostname(); !isOwnName(name, hosts) {
		return fmt.Errorf("this server has no tokens, so it doesn't answer to the name %.100q, which any web site could point at it; "+
			"call it by its IP address, or start it with that name in --hosts", name)
	}
	// net/http's check lets every GET pass, so it is shown a POST: another site may not read either.
	asChange := http.Request{Method: http.MethodPost, Host: r.Host, Header: r.Header, URL: r.URL}
	if new(http.CrossOriginProtection).Check(&asChange) != nil {
		return errors.New("this server has no tokens, so it refuses requests from the pages of other sites; " +
			"call it from a program, or type its address into the browser")
	}
	return nil
}

func isOwnName(name string, hosts []string) bool {
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	name = strings.TrimSuffix(name, ".")
	// No browser leaves the name out, as a load balancer's check over HTTP/1.0 may.
	return name == "" || strings.EqualFold(name, "localhost") ||
		slices.ContainsFunc(hosts, func(host string) bool { return host == "*" || strings.EqualFold(host, name) })
}
