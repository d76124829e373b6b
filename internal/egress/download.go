package egress

import "net/http"

// Download returns a client for public files whose checksums are known. A
// request starts at the configured endpoint, and may be redirected from there
// to any https address, as hubs keep large files on other hosts.
func (g *Gate) Download(endpoint string) *http.Client {
	return &http.Client{Transport: redirectable{g.Trusted(endpoint).Transport, g.open}}
}

type redirectable struct{ first, onward http.RoundTripper }

func (r redirectable) RoundTrip(req *http.Request) (*http.Response, error) {
	if redirected := req.Response != nil; redirected && req.URL.Scheme == "https" {
		return r.onward.RoundTrip(req)
	}
	return r.first.RoundTrip(req)
}
