package lab

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
)

// A Browser keeps cookies, follows redirects and sends forms. It runs no scripts.
type Browser struct {
	server *Server
	client *http.Client

	// Header goes with every request.
	Header http.Header
	// URL, Status and Page are those of the last answer.
	URL    *url.URL
	Status int
	Page   Text
	// Location is where a redirect that was not followed leads.
	Location *url.URL
}

// NewBrowser returns a browser that trusts the server, and is not signed in.
func (s *Server) NewBrowser() *Browser {
	s.t.Helper()
	jar, err := cookiejar.New(nil)
	Check(s.t, err)
	home, err := url.Parse(s.URL)
	Check(s.t, err)
	return &Browser{server: s, URL: home, Header: http.Header{}, client: &http.Client{Transport: s.http.Transport, Timeout: patience, Jar: jar}}
}

// SignInLink returns a link for a user, as their administrator would make it.
func (s *Server) SignInLink(userID string) string {
	s.t.Helper()
	return s.Request(http.MethodPost, "admin/users/"+userID+"/sign-in-links", nil).Resource().Attr("url")
}

// BrowserOf returns a browser in which a user is signed in.
func (s *Server) BrowserOf(userID string) *Browser {
	s.t.Helper()
	b := s.NewBrowser().Post(s.SignInLink(userID), nil)
	b.Page.Has("Sign out")
	return b
}

// Browser returns a browser in which the administrator is signed in.
func (s *Server) Browser() *Browser {
	s.t.Helper()
	return s.BrowserOf(s.Get("account/details").ID)
}

// Stay makes the browser follow no more redirects.
func (b *Browser) Stay() {
	b.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
}

// Cookie returns the header that the browser sends.
func (b *Browser) Cookie() string {
	var pairs []string
	for _, cookie := range b.client.Jar.Cookies(b.URL) {
		pairs = append(pairs, cookie.String())
	}
	return strings.Join(pairs, "; ")
}

// Open goes to a URL, which may be relative to the last.
func (b *Browser) Open(target string) *Browser {
	b.server.t.Helper()
	return b.send(http.MethodGet, target, nil)
}

// Post sends a form. An empty target is the page's own URL.
func (b *Browser) Post(target string, form url.Values) *Browser {
	b.server.t.Helper()
	return b.send(http.MethodPost, target, form)
}

var hiddenField = regexp.MustCompile(`<input type="hidden" name="([^"]+)" value="([^"]*)"`)

// Submit is Post with the page's hidden fields added.
func (b *Browser) Submit(target string, form url.Values) *Browser {
	b.server.t.Helper()
	for _, field := range hiddenField.FindAllStringSubmatch(b.Page.String(), -1) {
		if !form.Has(field[1]) {
			form.Set(field[1], html.UnescapeString(field[2]))
		}
	}
	return b.Post(target, form)
}

var authorizeURL = regexp.MustCompile(`https?://\S+/oauth/authorize\?\S+\s`)

// Authorize opens the URL that a login command prints, and approves.
func (b *Browser) Authorize(login *Process) {
	b.server.t.Helper()
	Check(b.server.t, login.await("a URL to open", authorizeURL.MatchString))
	b.Open(strings.TrimSpace(authorizeURL.FindString(login.output()))).Page.Has("Authorize the CLI")
	b.Post("", nil)
}

func (b *Browser) send(method, target string, form url.Values) *Browser {
	t := b.server.t
	t.Helper()
	to, err := b.URL.Parse(target)
	Check(t, err)
	request, err := http.NewRequestWithContext(t.Context(), method, to.String(), strings.NewReader(form.Encode()))
	Check(t, err)
	request.Header = b.Header.Clone()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := b.client.Do(request)
	Check(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	Check(t, err)
	b.URL, b.Status = response.Request.URL, response.StatusCode
	b.Location, _ = response.Location() // most answers have none
	b.Page = NewText(t, "the page at "+b.URL.Path, string(page))
	return b
}
