package probe

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/must"
)

// These are the cases that the real servers of the suite connections do not show.

func TestAnExecCommandIsNeverRun(t *testing.T) {
	dir, pair := t.TempDir(), newKeyPair(t, time.Hour)
	t.Setenv("PATH", dir)
	c := cluster(credential.Kubernetes{Server: pair.serve(t, http.NotFound).URL, CA: pair.certificate, Exec: &credential.Exec{Command: "login"}})
	expect(t, Check(t.Context(), c, onLoopback()), "+++x-", `"login", which is not on the PATH of runner`)

	must.Succeed(t, os.WriteFile(filepath.Join(dir, "login"), []byte("#!/bin/sh\n: >"+dir+"/ran\n"), 0o700))
	expect(t, Check(t.Context(), c, onLoopback()), "+++--", "Only a run executes it")
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("the command was run")
	}
}

func TestAnOldCluster(t *testing.T) {
	pair, expired := newKeyPair(t, time.Hour), newKeyPair(t, -time.Hour)
	server := pair.serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer right":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/k8s/api":
			fmt.Fprint(w, `{"versions": ["v1"]}`)
		case strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews"):
			fmt.Fprint(w, `{"status": {"allowed": false}}`)
		default:
			http.NotFound(w, r)
		}
	})
	c := credential.Kubernetes{Server: server.URL + "/k8s", CA: pair.certificate, Token: "right", Namespace: "web"}
	expect(t, Check(t.Context(), cluster(c), onLoopback()), "++++!", "accepts the credential", `secrets in the namespace "web"`)
	c.Token, c.ClientCertificate, c.ClientKey = "", expired.certificate, expired.key
	expect(t, Check(t.Context(), cluster(c), onLoopback()), "+++x-", "The client certificate expired on")
}

func TestARegistryWithATokenService(t *testing.T) {
	pair := newKeyPair(t, time.Hour)
	serve := func(scheme string) string {
		return "oci://" + pair.serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			scope, bearer := r.FormValue("scope"), r.Header.Get("Authorization")
			switch {
			case r.URL.Path == "/token" && password == "right" && r.FormValue("service") == "charts" && (scope == "" || scope == "repository:acme/demo:pull"):
				fmt.Fprintf(w, `{"access_token": "for:%s"}`, scope)
			case r.URL.Path == "/v2/" && bearer == "Bearer for:":
			case r.URL.Path == "/v2/acme/demo/tags/list" && bearer == "Bearer for:repository:acme/demo:pull":
			default:
				w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s://%s/token",service="charts"`, scheme, r.Host))
				w.WriteHeader(http.StatusUnauthorized)
			}
		}).Listener.Addr().String()
	}
	registry := serve("https")
	for _, test := range []struct{ url, password, picture, phrase string }{
		{registry + "/acme/demo", "right", "+++++", "may pull acme/demo"},
		{registry + "/acme", "right", "++++-", "decides this for each chart"},
		{registry, "wrong", "+++x-", "refused the login of ann"},
		{serve("http"), "right", "+++x-", "not an https:// address"},
	} {
		c := &credential.Registry{URL: test.url, Username: "ann", Password: test.password, CA: pair.certificate}
		expect(t, Check(t.Context(), credential.Credential{Registry: c}, onLoopback()), test.picture, test.phrase)
	}
}

func TestAnOpenRegistryOnLoopback(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	c := &credential.Registry{URL: "oci://" + server.Listener.Addr().String(), Username: "ann", Password: "unused"}
	expect(t, Check(t.Context(), credential.Credential{Registry: c}, onLoopback()), "++!!-", "unencrypted", "asks for no login")
}

func TestAPasswordFollowsNoRedirectElsewhere(t *testing.T) {
	pair := newKeyPair(t, time.Hour)
	elsewhere := pair.serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.Header.Get("Authorization") != "" {
			t.Errorf("another server got %s with %q", r.Method, r.Header.Get("Authorization"))
		}
		fmt.Fprint(w, "apiVersion: v1\nentries: {}\n")
	})
	server := pair.serve(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP)
	charts := &credential.Registry{URL: server.URL, Username: "ann", Password: "right", CA: pair.certificate}
	expect(t, Check(t.Context(), credential.Credential{Registry: charts}, onLoopback()), "+++++")
	cloud := &credential.OpenStack{AuthURL: server.URL, User: credential.Named{Name: "ann"}, Password: "right", CA: pair.certificate}
	expect(t, Check(t.Context(), credential.Credential{OpenStack: cloud}, onLoopback()), "+++x-", "307 Temporary Redirect")
}
