package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"example.com/weft/internal/egress"
	"example.com/weft/internal/secret"
	"example.com/weft/internal/text"
)

// SignIn shows the owner the page at which to sign in. If their browser is on
// another machine, it returns the address at which that ended. Otherwise it
// returns "", or waits for ctx to end.
type SignIn func(ctx context.Context, page string) (ended string)

const (
	signInTime = 5 * time.Minute
	maxRounds  = 3
)

// A signIn is kept in .env. It is good for one address only, and renewed only where it was issued.
type signIn struct {
	Resource     string           `json:"resource"`
	TokenURL     string           `json:"tokenUrl"`
	Style        oauth2.AuthStyle `json:"style"`
	ClientID     string           `json:"clientId"`
	ClientSecret string           `json:"clientSecret,omitempty"`
	Scopes       []string         `json:"scopes,omitempty"`
	Token        oauth2.Token     `json:"token"`
}

func (s *server) keptSignIn() *signIn {
	_ = s.Secrets.Reload() // another process may have signed in; if the file is broken, what was read before stands
	var kept signIn
	data, err := base64.RawURLEncoding.DecodeString(s.Secrets.Get(variableFor(s.name, "SIGN_IN")))
	if err != nil || json.Unmarshal(data, &kept) != nil || kept.Resource != s.entry.URL {
		return nil
	}
	return &kept
}

func (r *remote) keepSignIn(kept *signIn) error {
	r.kept = kept
	data, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	// The token stands on its own too, so that the redactor knows it.
	return errors.Join(secret.Set(r.Policy.Home, variableFor(r.name, "SIGN_IN"), base64.RawURLEncoding.EncodeToString(data)),
		secret.Set(r.Policy.Home, variableFor(r.name, "SIGN_IN_TOKEN"), kept.Token.AccessToken), r.Secrets.Reload())
}

// SignOut forgets a server's sign-in.
func (m *Servers) SignOut(name string) (err error) {
	for _, variable := range []string{variableFor(name, "SIGN_IN"), variableFor(name, "SIGN_IN_TOKEN")} {
		if slices.Contains(m.Secrets.Names(), variable) {
			err = errors.Join(err, secret.Remove(m.Policy.Home, variable))
		}
	}
	return errors.Join(err, m.Secrets.Reload())
}

// authority reaches the authorization server. The MCP server names that, so it
// has to be public, or on the same host.
func (r *remote) authority() *http.Client {
	return r.Network.Client(egress.Pass{
		Tool: prefix + r.name, Endpoint: r.entry.URL, Private: append(r.pass().Private, r.address.Hostname()),
		Permit: func(context.Context, egress.Request) error { return nil },
	})
}

// token returns the access token, if there is one. It renews one that has expired or was refused.
func (r *remote) token(ctx context.Context, refused string) (string, error) {
	r.signing.Lock()
	defer r.signing.Unlock()
	good := func() bool { return r.kept.Token.Valid() && r.kept.Token.AccessToken != refused }
	if r.kept != nil && !good() {
		// A refresh token may be good only once, and other processes share it.
		lock := flock.New(r.Policy.Home.EditLock() + ".oauth")
		if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
			return "", err
		}
		defer lock.Close()
		if r.kept = r.keptSignIn(); r.kept != nil && !good() {
			if err := r.renew(ctx); err != nil {
				return "", err
			}
		}
	}
	if r.kept == nil || r.kept.Token.AccessToken == refused {
		return "", nil
	}
	return r.kept.Token.AccessToken, nil
}

// renew leaves a sign-in that is no longer good as it is, for the server to refuse.
func (r *remote) renew(ctx context.Context) error {
	kept := *r.kept
	if kept.Token.RefreshToken == "" {
		return nil
	}
	client := oauth2.Config{ClientID: kept.ClientID, ClientSecret: kept.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: kept.TokenURL, AuthStyle: kept.Style}}
	// Given up halfway, the old token would be spent and the new one lost.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, r.authority())
	token, err := client.TokenSource(ctx, &oauth2.Token{RefreshToken: kept.Token.RefreshToken}).Token()
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode < http.StatusInternalServerError {
		return nil
	} else if err != nil {
		return fmt.Errorf("its sign-in could not be renewed: %w", err)
	}
	kept.Token = *token
	return r.keepSignIn(&kept)
}

// authorize has the owner sign in, in answer to a refusal.
func (r *remote) authorize(request *http.Request, refusal *http.Response) error {
	r.signing.Lock()
	defer r.signing.Unlock()
	for name := range r.entry.Headers {
		if strings.EqualFold(name, "Authorization") {
			return fmt.Errorf("it refuses the key in mcpServers.%s.headers", r.name)
		}
	}
	if r.SignIn == nil {
		return fmt.Errorf("it needs the owner to sign in, with `weft extensions login %s`", r.name)
	}
	if r.rounds++; r.rounds > maxRounds {
		return cmp.Or(r.denial(), errors.New("it keeps refusing the sign-in"))
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(r.entry.OAuth.Port)))
	if err != nil {
		return err
	}
	defer listener.Close()
	handler, err := auth.NewAuthorizationCodeHandler(r.flow(listener))
	if err == nil {
		// The resource is the configured address, also where SSE posts to another.
		asked := request.Clone(request.Context())
		asked.URL = r.address
		err = handler.Authorize(request.Context(), asked, refusal)
	}
	if err != nil {
		r.rounds = maxRounds // the owner is not sent round again
		return fmt.Errorf("signing in failed: %w", err)
	}
	return nil
}

func (r *remote) flow(listener net.Listener) *auth.AuthorizationCodeHandlerConfig {
	back, settings := "http://"+listener.Addr().String()+"/callback", r.entry.OAuth
	client := r.authority()
	older := &olderIssuer{next: client.Transport, origin: r.address.Scheme + "://" + r.address.Host}
	client.Transport = older
	flow := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL: back, RequestRefreshToken: true, AcceptUnadvertisedIss: true, Client: client,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "Weft", RedirectURIs: []string{back}, GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
		ScopeFilter: func(scopes []string) []string { // a step up keeps what was granted before
			if r.kept != nil {
				scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(scopes, r.kept.Scopes))))
			}
			return scopes
		},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			result, err := r.awaitCode(ctx, listener, args.URL)
			if err == nil && result.Iss != "" && result.Iss == older.named {
				result.Iss = older.origin
			}
			return result, err
		},
		NewTokenSource: func(_ context.Context, c *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			return oauth2.StaticTokenSource(token), r.keepSignIn(&signIn{r.entry.URL, c.Endpoint.TokenURL, c.Endpoint.AuthStyle, c.ClientID, c.ClientSecret, c.Scopes, *token})
		},
	}
	if settings.ClientMetadataURL != "" {
		flow.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: settings.ClientMetadataURL}
	}
	if settings.ClientID != "" {
		if flow.PreregisteredClient = (&oauthex.ClientCredentials{ClientID: settings.ClientID}); settings.ClientSecret != "" {
			flow.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: settings.ClientSecret}
		}
	}
	return flow
}

// olderIssuer serves revision 2025-03-26, which has the metadata at the root of
// the MCP server whatever the issuer's path. The SDK wants the two to agree, so
// an issuer on that very origin is given to it without its path.
type olderIssuer struct {
	next          http.RoundTripper
	origin, named string
}

func (o *olderIssuer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	if err != nil || request.URL.String() != o.origin+"/.well-known/oauth-authorization-server" {
		return response, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	var metadata oauthex.AuthServerMeta
	if err == nil && json.Unmarshal(data, &metadata) == nil && strings.HasPrefix(metadata.Issuer, o.origin+"/") {
		o.named, metadata.Issuer = metadata.Issuer, o.origin
		data, err = json.Marshal(metadata)
	}
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(data))
	return response, nil
}

// awaitCode waits for the browser to come back from the page.
func (r *remote) awaitCode(ctx context.Context, listener net.Listener, page string) (*auth.AuthorizationResult, error) {
	ctx, cancel := context.WithTimeout(ctx, signInTime)
	defer cancel()
	asked, err := url.Parse(page)
	if err != nil {
		return nil, err
	}
	answers := make(chan url.Values, 1)
	take := func(answer url.Values) bool {
		ours := answer.Get("state") == asked.Query().Get("state")
		if ours {
			select {
			case answers <- answer:
			default:
			}
		}
		return ours
	}
	callback := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !take(request.URL.Query()) {
			http.Error(w, "This is not the sign-in that Weft is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "You can close this page and go back to Weft.")
	})}
	go func() { _ = callback.Serve(listener) }() // it ends with the listener
	go func() {
		if ended, err := url.Parse(strings.TrimSpace(r.SignIn(ctx, page))); err == nil {
			take(ended.Query())
		}
	}()
	select {
	case <-ctx.Done():
		return nil, errors.New("the browser did not come back")
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("the server said %s", text.Line(answer.Get("error")+" "+answer.Get("error_description"), 200))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
	}
}
