package egress

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTrustedClientFollowsNoRedirectToAnotherOrigin(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server was reached") }))
	defer other.Close()
	endpoint := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer endpoint.Close()
	response, err := new(Gate).Trusted(endpoint.URL + "/v1").Get(endpoint.URL)
	if err == nil {
		response.Body.Close()
	}
	if err == nil || !strings.Contains(err.Error(), other.URL+" is not the configured endpoint") {
		t.Error(err)
	}
}
