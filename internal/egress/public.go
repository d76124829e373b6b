package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"code.dny.dev/ssrf"
)

// A Refusal is a guard's no, as opposed to the network's failure.
type Refusal struct{ Reason string }

func (r Refusal) Error() string { return r.Reason }

func private(host string) error {
	return Refusal{host + " is a private or reserved address; the owner can list it in access.privateHosts"}
}

func isPublic(address netip.Addr) bool {
	if address = address.Unmap().WithZone(""); ssrf.IPv6NAT64Prefix.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	holds := func(prefix netip.Prefix) bool { return prefix.Contains(address) }
	if address.Is4() {
		return !slices.ContainsFunc(ssrf.IPv4DeniedPrefixes, holds)
	}
	return ssrf.IPv6GlobalUnicast.Contains(address) && !slices.ContainsFunc(ssrf.IPv6DeniedPrefixes, holds)
}

// lookUp returns a host's addresses, if all of them are public.
func (g *Gate) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	literal, err := netip.ParseAddr(host)
	addresses := []netip.Addr{literal}
	if err != nil {
		if isLocalName(host) {
			return nil, private(host)
		}
		if addresses, err = g.Resolve(ctx, host); err != nil {
			return nil, err
		}
	}
	if len(addresses) == 0 || slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !isPublic(address) }) {
		return nil, private(host)
	}
	return addresses, nil
}

// isLocalName reports whether no public host can have the name. That takes in
// 2130706433 and 0x7f.1, which some resolvers and proxies read as addresses.
func isLocalName(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	dot := strings.LastIndexByte(host, '.')
	last := host[dot+1:]
	return dot < 0 || last == "" || last[0] < 'a' || slices.Contains([]string{"localhost", "local", "localdomain", "internal", "lan", "home", "arpa"}, last)
}

// dialPublic resolves, checks, and then dials the very address that it checked.
func (g *Gate) dialPublic(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := g.lookUp(ctx, host)
	for i, ip := range addresses {
		limit := patience
		if i < len(addresses)-1 {
			limit = 3 * time.Second
		}
		attempt, cancel := context.WithTimeout(ctx, limit)
		conn, failure := g.Dial(attempt, network, net.JoinHostPort(ip.Unmap().String(), port))
		if cancel(); failure == nil {
			return conn, nil
		}
		err = fmt.Errorf("%s: %w", host, failure)
	}
	return nil, err
}

// checkForProxy is the check for a host that the user's proxy will dial. Such
// a machine often cannot resolve public names, so only a refusal counts.
func (g *Gate) checkForProxy(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := g.lookUp(ctx, host); errors.As(err, &Refusal{}) {
		return err
	}
	return nil
}
