package egress

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestDownloadLeavesItsEndpointOnlyByRedirectToHTTPS(t *testing.T) {
	ok := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	secure, plain := httptest.NewTLSServer(ok), httptest.NewServer(ok)
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	}))
	defer secure.Close()
	defer plain.Close()
	defer hub.Close()
	var gate Gate
	defer gate.Close()
	gate.ready().open.TLSClientConfig = secure.Client().Transport.(*http.Transport).TLSClientConfig
	for address, allowed := range map[string]bool{
		hub.URL + "?to=/file":         true,
		hub.URL + "?to=" + secure.URL: true,
		hub.URL + "?to=" + plain.URL:  false,
		secure.URL:                    false,
	} {
		resp, err := gate.Download(hub.URL).Get(address)
		if err == nil {
			resp.Body.Close()
		}
		if (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}
