package httpapi

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	linkLife, cookieLife = 2 * time.Minute, 30 * 24 * time.Hour
	loginPath            = "/login"
)

func (s *server) loginRoutes() []route {
	return []route{
		on("POST /v1/login", "Make a link that signs a browser in, once", s.loginLink),
		on("POST /v1/logout", "Drop the browser's cookie", func(r request, _ none) (none, error) {
			s.setCookie(r.w, r.Request, "", -1)
			return none{}, nil
		}).replying(http.StatusNoContent),
	}
}

// Link is the reply of /v1/login. Its Path is on this server.
type Link struct {
	Path string `json:"path"`
}

func (s *server) loginLink(request, none) (Link, error) {
	code := rand.Text()
	s.links.Store(code, true)
	time.AfterFunc(linkLife, func() { s.links.Delete(code) })
	return Link{loginPath + "?code=" + code}, nil
}

// login turns a link into a cookie. Whatever comes of it, it leads to the page and nowhere else.
func (s *server) login(w http.ResponseWriter, r *http.Request) {
	if _, valid := s.links.LoadAndDelete(r.URL.Query().Get("code")); valid {
		expires := strconv.FormatInt(time.Now().Add(cookieLife).Unix(), 10)
		s.setCookie(w, r, expires+"."+s.sign(expires), int(cookieLife.Seconds()))
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// sign ties a cookie to the token, so that a new token signs every browser out.
func (s *server) sign(value string) string {
	mac := hmac.New(sha256.New, []byte(s.Token()))
	mac.Write([]byte("page " + value))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// cookieName differs between homes, as browsers share a host's cookies among its ports.
func (s *server) cookieName() string { return "weft-" + s.sign("name")[:8] }

func (s *server) setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(), Value: value, MaxAge: seconds, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: strings.HasPrefix(s.Agent.Settings.Now().API.PublicURL, "https://"+r.Host),
	})
}

func (s *server) signedIn(r *http.Request) bool {
	cookie, err := r.Cookie(s.cookieName())
	// A page on another port of this host counts as the same site, and could send the cookie along.
	if from := r.Header.Get("Sec-Fetch-Site"); err != nil || from == "same-site" || from == "cross-site" {
		return false
	}
	expires, signature, _ := strings.Cut(cookie.Value, ".")
	until, err := strconv.ParseInt(expires, 10, 64)
	return err == nil && hmac.Equal([]byte(signature), []byte(s.sign(expires))) && time.Now().Unix() < until
}
