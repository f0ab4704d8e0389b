package gitrepo

import (
	"net/url"
	"testing"

	"github.com/headland-iac/headland/internal/must"
)

func TestCheckURL(t *testing.T) {
	for raw, want := range map[string]address{
		"https://Example.com/a/b.git":     {"https", "", "example.com", "443", "/a/b.git"},
		"http://[fd00::1]:3000/a%20b":     {"http", "", "fd00::1", "3000", "/a b"},
		"ssh://git@example.com:2222/a/b":  {"ssh", "git", "example.com", "2222", "/a/b"},
		"ssh://example.com/~ada/b":        {"ssh", "", "example.com", "22", "~ada/b"},
		"git@example.com:group/sub/b.git": {"ssh", "git", "example.com", "22", "group/sub/b.git"},
	} {
		if got, err := parseAddress(raw); got != want || err != nil {
			t.Errorf("%s: got %#v, %v", raw, got, err)
		}
	}
	for _, raw := range []string{
		"", "/srv/infra", "../infra", "file:///srv/infra", "file:/srv/infra", "git://example.com/a", "ext::helper", "https:/example.com/a",
		"--option", "-option:a", "ssh://-option/a", "git@example.com:-option", "ssh://example.com", "https:///a", "https://example.com:0/a",
		"https://example.com/a\n", "https://example.com/a%0Ab", "https://example.com/a?token=" + password,
		"https://" + password + "@example.com/a", "ssh://git:" + password + "@example.com/a", "git:" + password + "@example.com:a",
	} {
		_, err := parseAddress(raw)
		refused(t, err, "the repository's URL")
	}
}

func TestNamesAreNeverOptions(t *testing.T) {
	for _, name := range []string{"main", "release/1.2", "refs/pull/1/head", "ünï+#'"} {
		must.Succeed(t, CheckRefName(name))
	}
	for _, name := range []string{"", "-x", "a b", "a\nb", "a..b", "a:b", "a*", "a/", "/a", "a//b", ".a", "a/.b", "a.", "a.lock", "@", "a@{1}", "\xff"} {
		refused(t, CheckRefName(name), "not a valid name")
	}
	r := open(t, Remote{URL: newHost(t).create("infra").url})
	refused(t, r.Fetch(t.Context(), Want{Commit: "--all"}), "full id")
	refused(t, r.Fetch(t.Context(), Want{Ref: "--all", Commit: unknown}), "full name")
	_, err := r.Refs(t.Context(), "--tags")
	refused(t, err, "full name")
	_, err = r.Merge(t.Context(), unknown, "main")
	refused(t, err, "full id")
}

func TestWhoGetsThePassword(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"https://example.com/a", "https://EXAMPLE.com:443/b"}: true,
		{"http://example.com/a", "https://example.com/a"}:      true,
		{"https://example.com/a", "http://example.com/a"}:      false,
		{"https://example.com/a", "https://example.com:444/a"}: false,
		{"https://example.com/a", "https://a.example.com/a"}:   false,
		{"git@example.com:a", "http://example.com:22/a"}:       false,
	} {
		if got := must.Get(parseAddress(pair[0])).sharesPasswordWith(must.Get(url.Parse(pair[1]))); got != want {
			t.Errorf("%v: got %v", pair, got)
		}
	}
}
