// Package link connects each namespace to the server, with its own token.
package link

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
	"github.com/headland-iac/headland/internal/platform/id"
)

// SecretName is the Secret that has a namespace's token, as a CLI configuration under secretKey.
const (
	SecretName = "terraformrc"
	secretKey  = "credentials"
)

// Links is all that the reconcilers share of the operator's settings.
type Links struct {
	Address  *url.URL
	CAFile   string
	Insecure bool
	// Home is the one namespace that may use the operator's own token and files.
	Home string
	// Token and TokenFile, a CLI configuration, stand in for Home's Secret.
	Token, TokenFile string
	// Cluster tells apart the clusters that share an organization.
	Cluster string
	// AdoptExisting lets an object take over what is not marked as its own.
	AdoptExisting bool
	Secrets       kube.Reader

	mu        sync.Mutex
	anonymous *client.Client
	ca        string
}

// OwnerMark is the same for every object that ever has a name, and for no other.
func (l *Links) OwnerMark(object kube.Object) string {
	return strings.ToLower(id.Derive("k8s", l.Cluster, object.GetNamespace(), object.GetName()))
}

// For returns a client that calls as a namespace.
func (l *Links) For(ctx context.Context, namespace string) (*client.Client, error) {
	token, err := l.token(ctx, namespace)
	if err != nil {
		return nil, err
	}
	ca, err := l.CA()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.anonymous == nil || ca != l.ca {
		if l.anonymous, err = client.Lasting(l.Address, l.CAFile, l.Insecure); err != nil {
			return nil, condition.Stall("InvalidCA", "%v", err)
		}
		l.ca = ca
	}
	return l.anonymous.WithToken(token), nil
}

// CA returns the PEM of the server's certificate authority, or "" if the system's are enough.
func (l *Links) CA() (string, error) {
	if l.CAFile == "" {
		return "", nil
	}
	pem, err := os.ReadFile(l.CAFile)
	if err != nil {
		return "", condition.Stall("InvalidCA", "The operator's --ca-file cannot be read: %v", err)
	}
	return string(pem), nil
}

func (l *Links) token(ctx context.Context, namespace string) (string, error) {
	var secret corev1.Secret
	err := l.Secrets.Get(ctx, kube.ObjectKey{Namespace: namespace, Name: SecretName}, &secret)
	switch atHome := namespace == l.Home; {
	case err == nil:
		config, found := secret.Data[secretKey]
		if all := slices.Collect(maps.Values(secret.Data)); !found && len(all) == 1 {
			config = all[0]
		}
		return l.pick(config, fmt.Sprintf("The key %s of the Secret %s/%s", secretKey, namespace, SecretName))
	case !apierrors.IsNotFound(err):
		return "", err
	case atHome && strings.TrimSpace(l.Token) != "":
		return strings.TrimSpace(l.Token), nil
	case atHome && l.TokenFile != "":
		if config, err := os.ReadFile(l.TokenFile); !errors.Is(err, os.ErrNotExist) {
			if err != nil {
				return "", err
			}
			return l.pick(config, l.TokenFile)
		}
	}
	return "", condition.Stall("MissingCredentials", "There is no Secret %s/%s. Create it with the key %s, which holds: credentials %q { token = \"...\" }",
		namespace, SecretName, secretKey, l.Address.Host)
}

// pick takes the server's token or else the only one, which was probably written for HCP Terraform.
func (l *Links) pick(config []byte, source string) (string, error) {
	tokens, err := client.ParseTokens(config)
	if err != nil { // which may quote the token
		return "", condition.Stall("InvalidCredentials", "%s is not a CLI configuration, such as: credentials %q { token = \"...\" }", source, l.Address.Host)
	}
	token := tokens[engine.HostKey(l.Address.Host)]
	if all := slices.Collect(maps.Values(tokens)); len(all) == 1 {
		token = all[0]
	}
	if token = strings.TrimSpace(token); token == "" {
		return "", condition.Stall("InvalidCredentials", "%s has no token in a credentials block for %s, or in a sole one", source, l.Address.Host)
	}
	return token, nil
}
