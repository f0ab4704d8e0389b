package probe

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/credential"
)

const aCluster = "a Kubernetes API server"

func (k *check) kubernetes(ctx context.Context, c *credential.Kubernetes) {
	to := target{caSetting: "the kubeconfig's certificate-authority-data", closedFix: "The API server must be up, and listen on this address."}
	if c.ProxyURL != "" {
		var err error
		if to.proxy, err = url.Parse(c.ProxyURL); err != nil {
			k.record(unusable(err))
			return
		}
	}
	s := k.open(ctx, c.Server, tlsSettings{ca: c.CA, certificate: c.ClientCertificate, key: c.ClientKey, insecure: c.Insecure, serverName: c.ServerName}, to)
	if s == nil {
		return
	}
	if c.Exec != nil && c.Token == "" && c.ClientCertificate == "" {
		k.record(k.findPlugin(c.Exec.Command))
		return
	}
	var authorization string
	if c.Token != "" {
		authorization = "Bearer " + c.Token
	}
	if k.record(clusterTrust(ctx, s, c, authorization)) {
		k.record(clusterPermission(ctx, s, cmp.Or(c.Namespace, "default"), authorization))
	}
}

// findPlugin only looks. Outside a run's sandbox, the command could read all that the agent can.
func (k *check) findPlugin(command string) result {
	path, err := exec.LookPath(command)
	if err != nil {
		return failed("The kubeconfig gets its credential from the command %q, which is not on the PATH of %s.", command, k.Agent).
			fix("Install it on every agent of the pool, or use a kubeconfig with a token or a client certificate.")
	}
	return skipped("The kubeconfig gets its credential from %s, which is there. Only a run executes it, so trust and permission were not tried.", path)
}

func clusterTrust(ctx context.Context, s *session, c *credential.Kubernetes, authorization string) result {
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	a, err := s.post(ctx, "/apis/authentication.k8s.io/v1/selfsubjectreviews", authorization, struct{}{})
	if a.holds(&review) && review.Status.UserInfo.Username != "" {
		return passed("The cluster knows the credential as %s.", review.Status.UserInfo.Username)
	}
	if a.status == http.StatusNotFound || a.status == http.StatusForbidden {
		// Clusters before 1.28 do not say who a client is, but all show this to any that they know.
		var api struct{ Versions []string }
		if a, err = s.get(ctx, "/api", authorization); a.holds(&api) && len(api.Versions) > 0 {
			return passed("The cluster accepts the credential.")
		}
	}
	// A proxy that wants another client certificate says so with a TLS alert.
	alerted := err != nil && strings.Contains(err.Error(), "remote error: tls:")
	if !alerted && a.status != http.StatusUnauthorized && a.status != http.StatusForbidden {
		return unexpected(aCluster, a, err)
	}
	const newKubeconfig = "Get a new kubeconfig, and give the credential again."
	if block, _ := pem.Decode([]byte(c.ClientCertificate)); block != nil {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && time.Now().After(certificate.NotAfter) {
			return failed("The client certificate expired on %s.", day(certificate.NotAfter)).fix(newKubeconfig)
		}
		return failed("The cluster does not accept the client certificate, which may be another cluster's, or from before this one was rebuilt.").fix(newKubeconfig)
	}
	if c.Token == "" {
		return failed("The cluster wants a credential, and the kubeconfig has none.").fix(newKubeconfig)
	}
	return failed("The cluster does not accept the token, which may have expired, or have lost its service account.").fix(newKubeconfig)
}

type clusterAction struct {
	Namespace string `json:"namespace,omitempty"`
	Verb      string `json:"verb"`
	Group     string `json:"group"`
	Resource  string `json:"resource"`
}

type accessReview struct {
	Spec struct {
		Action clusterAction `json:"resourceAttributes"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status,omitzero"`
}

// clusterPermission at worst warns: only the configuration knows what it needs, and where.
func clusterPermission(ctx context.Context, s *session, namespace, authorization string) result {
	for _, level := range []struct {
		action  clusterAction
		allowed result
	}{
		{clusterAction{Verb: "*", Group: "*", Resource: "*"}, passed("It may do anything in the cluster.")},
		{clusterAction{Namespace: namespace, Verb: "create", Resource: "secrets"}, passed("It may create secrets in the namespace %q, as Helm must.", namespace)},
	} {
		var review accessReview
		review.Spec.Action = level.action
		if a, err := s.post(ctx, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", authorization, review); !a.holds(&review) {
			return unexpected(aCluster, a, err)
		}
		if review.Status.Allowed {
			return level.allowed
		}
	}
	return warned("It may not create secrets in the namespace %q, so Helm can keep no release there.", namespace).
		fix("If runs work in that namespace, bind a role to the user: `kubectl -n %s create rolebinding headland --clusterrole=admin --user=NAME`.", namespace)
}
