package agentpool

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
)

// The keys of the Secret, and the annotation that ties its token to the server's record.
const (
	tokenKey       = "token"
	caKey          = "ca.crt"
	fingerprintKey = "headland.dev/token"
)

func (p *pass) slug() client.Slug {
	return client.Slug{Organization: p.object.Spec.Organization, Name: cmp.Or(p.object.Spec.Name, p.object.Namespace+"-"+p.object.Name)}
}

// findPool returns nil if there is none. The pool may be somebody else's.
func (p *pass) findPool(ctx context.Context) (*client.ManagedPool, error) {
	if id := p.object.Status.PoolID; id != "" {
		if pool, err := p.server.ManagedPool(ctx, id); !client.Refused(err, http.StatusNotFound) {
			return &pool, err
		}
	}
	return p.server.FindManagedPool(ctx, p.slug())
}

func (p *pass) ensurePool(ctx context.Context) error {
	found, err := p.findPool(ctx)
	if err != nil {
		return err
	}
	var pool client.ManagedPool
	switch mark := p.links.OwnerMark(p.object); {
	case found == nil:
		if pool, err = p.server.CreateManagedPool(ctx, p.slug(), mark); err != nil {
			return err
		}
		p.note(corev1.EventTypeNormal, "PoolCreated", "Created the pool %s.", pool.Name)
	case found.ManagedBy == mark:
		pool = *found
	case found.ID == p.object.Status.PoolID && found.ManagedBy != "": // taking it back would never end
		return condition.Stall("NotOwned", "Another object has taken over the pool %s. Delete one of the two.", found.Name)
	case !p.links.AdoptExisting:
		return condition.Stall("NotOwned", "The pool %s exists, and is not this object's. Create the object with another spec.name, or run the operator with --adopt-existing.", found.Name)
	default:
		if pool, err = p.server.ManagePool(ctx, found.ID, mark); err != nil {
			return err
		}
		p.note(corev1.EventTypeNormal, "PoolAdopted", "Took over the pool %s.", pool.Name)
	}
	p.object.Status.PoolID, p.object.Status.PoolName = pool.ID, pool.Name
	return nil
}

// tokenDescription tells this object's tokens from those that people made for the pool.
func (p *pass) tokenDescription() string {
	return fmt.Sprintf("AgentPool %s/%s (%s)", p.object.Namespace, p.object.Name, p.object.UID)
}

func fingerprint(id string, secret []byte) string {
	return fmt.Sprintf("%s:%.8x", id, sha256.Sum256(secret))
}

// ensureToken returns the Secret of the pods, with a token that works.
func (p *pass) ensureToken(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: owned(p.object, p.object.Name+"-agent-token")}
	if err := p.live.Get(ctx, kube.ObjectKeyFromObject(secret), secret); kube.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if !metav1.IsControlledBy(secret, p.object) {
		return nil, condition.Stall("SecretNotOwned", "The Secret %s exists, and is not this object's. Delete it, or give the object another name.", secret.Name)
	}
	ca, err := p.links.CA()
	if err != nil {
		return nil, err
	}
	before := secret.DeepCopy()
	works, err := p.revokeTokens(ctx, func(id string) bool {
		return secret.Annotations[fingerprintKey] == fingerprint(id, secret.Data[tokenKey])
	})
	if err != nil {
		return nil, err
	}
	if secret.Data = map[string][]byte{tokenKey: secret.Data[tokenKey]}; ca != "" {
		secret.Data[caKey] = []byte(ca)
	}
	if !works {
		// A Secret that is refused would otherwise cost a token at each attempt.
		trial := secret.DeepCopy()
		trial.Data[tokenKey] = []byte(rand.Text())
		if err := store(ctx, kube.NewDryRunClient(p.cluster), trial); err != nil {
			return nil, err
		}
		token, err := p.server.CreatePoolToken(ctx, p.object.Status.PoolID, p.tokenDescription())
		if err != nil {
			return nil, err
		}
		secret.Data[tokenKey] = []byte(token.Secret)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, fingerprintKey, fingerprint(token.ID, secret.Data[tokenKey]))
		p.note(corev1.EventTypeNormal, "TokenIssued", "Made a token for the Secret %s.", secret.Name)
	}
	if equality.Semantic.DeepEqual(before, secret) {
		return secret, nil
	}
	return secret, store(ctx, p.cluster, secret)
}

func store(ctx context.Context, cluster kube.Writer, secret *corev1.Secret) (err error) {
	if secret.ResourceVersion == "" {
		err = cluster.Create(ctx, secret)
	} else {
		err = cluster.Update(ctx, secret)
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		return condition.Stall("SecretRefused", "Kubernetes refused the Secret %s: %v", secret.Name, err)
	}
	return err
}

// revokeTokens revokes this object's tokens but for the one to keep, and reports whether there was that one.
func (p *pass) revokeTokens(ctx context.Context, keep func(id string) bool) (kept bool, err error) {
	tokens, err := p.server.PoolTokens(ctx, p.object.Status.PoolID)
	if err != nil {
		return false, err
	}
	for _, token := range slices.DeleteFunc(tokens, func(t client.Token) bool { return t.Description != p.tokenDescription() }) {
		if keep(token.ID) {
			kept = true
		} else if err := p.server.RevokePoolToken(ctx, token.ID); err != nil && !client.Refused(err, http.StatusNotFound) {
			return false, err
		}
	}
	return kept, nil
}
