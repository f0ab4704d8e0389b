package credential

import (
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/must"
)

var (
	fingerprint = strings.Repeat("ab", 32)
	tokenJSON   = `{"client_name":"runner","fingerprint":"` + fingerprint + `","addresses":["10.0.0.5:8443","[fd42::1]:8443"],"secret":"hunter2","expires_at":"0001-01-01T00:00:00Z"}`
)

func TestTrustTokenAsPeopleCopyIt(t *testing.T) {
	token := toBase64(tokenJSON)
	forms := savedForms("Client runner certificate add token:\n" + token[:80] + "\n  " + token[80:] + "\n")
	forms["bare"], forms["quoted"], forms["unpadded"] = token, `"`+token+`"`, strings.TrimRight(token, "=")
	for form, text := range forms {
		got, err := NewLXD(text, "", "")
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		equal(t, form, []string{got.LXD.Token, got.LXD.Fingerprint, got.Target()}, []string{token, fingerprint, "10.0.0.5:8443, [fd42::1]:8443"})
	}
}

func TestLXDAddress(t *testing.T) {
	for address, want := range map[string]string{
		"lxd.example.com": "lxd.example.com:8443", " https://10.0.0.9:9443/\n": "10.0.0.9:9443", "fd42::2": "[fd42::2]:8443", "[fd42::2]": "[fd42::2]:8443",
	} {
		equal(t, address, must.Get(NewLXD(toBase64(tokenJSON), address, "")).LXD.Addresses, []string{want})
	}
	for _, address := range []string{"http://host", "host:0", "host:", "host/1.0", "a b", "unix://", "me:hunter2@host"} {
		_, err := NewLXD("", address, "")
		refused(t, err, "must be HOST, HOST:PORT")
	}
}

func TestLXDWithoutAToken(t *testing.T) {
	c := must.Get(NewLXD("", "host", strings.Repeat("AB:", 31)+"AB"))
	equal(t, "the fingerprint", c.LXD.Fingerprint, fingerprint)
	equal(t, "the secrets", c.Secrets(), []string{c.LXD.ClientKey})
	if all := c.Certificates(); len(all) != 1 || all[0].Role != RoleClient || all[0].NotAfter.Before(time.Now().AddDate(9, 0, 0)) {
		t.Errorf("got the certificates %v, want a client's that lasts", all)
	}
	c.LXD.ServerCertificate, _ = newPair(t)
	refused(t, c.Validate(), "and not "+fingerprint)
}

func TestTrustTokenRefusals(t *testing.T) {
	for _, e := range []edit{
		{`"0001-`, `"2020-`, "expired at 2020-01-01"},
		{"client_name", "server_name", "join a cluster"},
		{`"10.0.0.5:8443","[fd42::1]:8443"`, "", "has no address"},
		{`Z"}`, "", "cut short"},
	} {
		_, err := NewLXD(toBase64(string(e.apply(t, tokenJSON))), "", "")
		refused(t, err, e.phrase)
	}
	for phrase, given := range map[string][3]string{
		"not a trust token": {secret}, "needs a trust token": {}, "all 64": {"", "host", "abababababab"},
		"not the one that was given": {toBase64(tokenJSON), "", strings.Repeat("cd", 32)},
	} {
		_, err := NewLXD(given[0], given[1], given[2])
		refused(t, err, phrase)
	}
}

func FuzzNewLXD(f *testing.F) {
	f.Add(tokenJSON, "[fe80::1%eth0]")
	f.Fuzz(func(t *testing.T, token, address string) {
		c, err := NewLXD(toBase64(token), address, "")
		usable(t, c, err)
	})
}

func TestATokenInATable(t *testing.T) {
	token := toBase64(`{"fingerprint": "` + strings.Repeat("a", 64) + `", "secret": "s", "addresses": ["a.test:1"]}`)
	row := "| keyJar | " + token + " | 2099/01/01 12:00 UTC |\n"
	equal(t, "the token", must.Get(NewLXD(row, "", "")).LXD.Token, token)
	if _, err := NewLXD(row+row, "", ""); err == nil || !strings.Contains(err.Error(), "several") {
		t.Errorf("two tokens give %v", err)
	}
}
