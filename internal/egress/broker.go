package egress

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A Secret is one that children may use without seeing.
type Secret struct {
	Name, Value string
	// Hosts are the only ones that get it.
	Hosts []string
}

// A standIn is what a child is given. It means something to one proxy only.
type standIn struct {
	Secret
	token string
}

func standIns(secrets []Secret) (list []standIn) {
	for _, s := range secrets {
		list = append(list, standIn{s, "weft_stand_in_" + rand.Text()})
	}
	return list
}

func (p *Proxy) bound(address *url.URL) bool {
	return slices.ContainsFunc(p.secrets, func(s standIn) bool { return Listed(s.Hosts, address) })
}

// addSecrets returns the request to send, and names the secrets that it
// carries. They go in headers and the query, never in a body, where the host
// might publish them; and never in the clear beyond the owner's own network.
func (p *Proxy) addSecrets(req *http.Request) (*http.Request, string) {
	if !p.bound(req.URL) {
		return req, ""
	}
	sent := req.Clone(req.Context())
	// The reply must be whole and readable, so that an echo of a secret can be masked.
	for _, name := range []string{"Accept-Encoding", "Range", "Upgrade"} {
		sent.Header.Del(name)
	}
	var names []string
	for _, s := range p.secrets {
		if !Listed(s.Hosts, req.URL) || req.URL.Scheme != "https" && !Listed(p.Private, req.URL) {
			continue
		}
		swap := func(in, value string) string {
			if strings.Contains(in, s.token) && !slices.Contains(names, s.Name) {
				names = append(names, s.Name)
			}
			return strings.ReplaceAll(in, s.token, value)
		}
		if user, password, ok := sent.BasicAuth(); ok {
			sent.SetBasicAuth(swap(user, s.Value), swap(password, s.Value))
		}
		for _, values := range sent.Header {
			for i := range values {
				values[i] = swap(values[i], s.Value)
			}
		}
		sent.URL.RawQuery = swap(sent.URL.RawQuery, url.QueryEscape(s.Value))
	}
	return sent, strings.Join(names, ", ")
}

// spellings pairs each way that a secret was sent with its stand-in. In base64
// it has three, by how many bytes precede it.
func (p *Proxy) spellings() (pairs []string) {
	for _, s := range p.secrets {
		pairs = append(pairs, s.Value, s.token, url.QueryEscape(s.Value), s.token)
		for skip := 0; skip < 3 && len(s.Value) >= 12; skip++ {
			whole := s.Value[skip:]
			pairs = append(pairs, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])), s.token)
		}
	}
	return pairs
}

func (p *Proxy) mask(s string) string { return strings.NewReplacer(p.spellings()...).Replace(s) }

func (p *Proxy) maskReply(response *http.Response) error {
	if response.Header.Get("Content-Encoding") != "" {
		response.Body.Close()
		return errors.New("the reply came in an encoding that cannot be checked for secrets")
	}
	for _, values := range response.Header {
		for i := range values {
			values[i] = p.mask(values[i])
		}
	}
	if response.Request.Method != http.MethodHead {
		response.Header.Del("Content-Length")
		response.ContentLength = -1
	}
	response.Body = &masked{ReadCloser: response.Body, pairs: p.spellings()}
	return nil
}

// A masked body holds back only what may turn out to be the start of a secret, so streams still flow.
type masked struct {
	io.ReadCloser
	pairs       []string
	held, ready []byte
	err         error
}

func (m *masked) Read(p []byte) (int, error) {
	for len(m.ready) == 0 && m.err == nil {
		var n int
		n, m.err = m.ReadCloser.Read(p)
		data, hold := append(m.held, p[:n]...), 0
		for pair := range slices.Chunk(m.pairs, 2) {
			data = bytes.ReplaceAll(data, []byte(pair[0]), []byte(pair[1]))
		}
		for pair := range slices.Chunk(m.pairs, 2) {
			for size := min(len(pair[0])-1, len(data)); size > hold && m.err == nil; size-- {
				if string(data[len(data)-size:]) == pair[0][:size] {
					hold = size
				}
			}
		}
		m.ready, m.held = data[:len(data)-hold], slices.Clone(data[len(data)-hold:])
	}
	n := copy(p, m.ready)
	if m.ready = m.ready[n:]; len(m.ready) > 0 {
		return n, nil
	}
	return n, m.err
}
