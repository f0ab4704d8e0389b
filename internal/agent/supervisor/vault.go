package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
)

const (
	maxVaultAnswer = 1 << 20
	// vaultRetry is the longest pause after a renewal that failed.
	vaultRetry = 10 * time.Second
	// vaultParting bounds a revocation, for which the job's report waits.
	vaultParting = 5 * time.Second
)

// vaultSession is a Vault token, from its login to its revocation.
type vaultSession struct {
	agentproto.VaultLogin
	client *http.Client
	token  string
}

type vaultLease struct {
	Token     string `json:"client_token"`
	Seconds   int    `json:"lease_duration"`
	Renewable bool   `json:"renewable"`
}

// enterVaults trades the job's identity for Vault tokens, and keeps them alive
// until leave is called, which must be done after an error too.
func (j *job) enterVaults(ctx context.Context) (leave func(), _ error) {
	// An engine that is interrupted still needs its tokens.
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	var keepers sync.WaitGroup
	leave = func() { stop(); keepers.Wait() }
	for _, login := range j.spec.Access.VaultLogins {
		s := &vaultSession{VaultLogin: login, client: clientTrusting(login.CA)}
		lease, err := s.logIn(ctx)
		if err != nil {
			return leave, fmt.Errorf("logging in to Vault at %s with the role %q of auth/%s: %w", s.Address, s.Role, s.Mount, err)
		}
		j.masker.Add(s.token)
		keepers.Go(func() {
			s.renew(working, lease, func(err error) { j.log.WarnContext(working, "a Vault token was not renewed", "error", err) })
			if err := s.revoke(context.WithoutCancel(working)); err != nil {
				j.say("Warning: the Vault token for %s stays valid until it expires, because it could not be revoked: %v", s.Address, err)
			}
		})
		if err := j.writeHome(s.Path, s.token); err != nil {
			return leave, fmt.Errorf("writing the Vault token: %w", err)
		}
		if s.Variable != "" {
			j.spec.Access.Environment = append(j.spec.Access.Environment, agentproto.Setting{Key: s.Variable, Value: s.token})
		}
	}
	return leave, nil
}

func (s *vaultSession) logIn(ctx context.Context) (vaultLease, error) {
	lease, err := s.post(ctx, s.Mount+"/login", map[string]string{"role": s.Role, "jwt": s.JWT})
	if s.token = lease.Token; err == nil && s.token == "" {
		err = errors.New("the answer has no token")
	}
	return lease, err
}

// renew extends the lease each time that a third of it has passed, until ctx ends.
func (s *vaultSession) renew(ctx context.Context, lease vaultLease, warn func(error)) {
	third := func() time.Duration { return time.Duration(lease.Seconds) * time.Second / 3 }
	for pause := third(); lease.Renewable && lease.Seconds > 0; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if renewed, err := s.post(ctx, "token/renew-self", nil); err == nil {
			lease = renewed
			pause = third()
		} else if ctx.Err() == nil {
			warn(err)
			pause = min(pause, vaultRetry)
		}
	}
	<-ctx.Done()
}

func (s *vaultSession) revoke(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, vaultParting)
	defer cancel()
	_, err := s.post(ctx, "token/revoke-self", nil)
	return err
}

// post calls a path beneath auth/.
func (s *vaultSession) post(ctx context.Context, path string, fields map[string]string) (vaultLease, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	body, _ := json.Marshal(fields) // strings cannot fail
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Address+"/v1/auth/"+path, bytes.NewReader(body))
	if err != nil {
		return vaultLease{}, err
	}
	for name, value := range map[string]string{"Content-Type": "application/json", "X-Vault-Request": "true", "X-Vault-Token": s.token, "X-Vault-Namespace": s.Namespace} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := s.client.Do(request)
	if err != nil {
		return vaultLease{}, cmp.Or(errors.Unwrap(err), err) // without the URL again
	}
	defer response.Body.Close()
	var answer struct {
		Auth   vaultLease `json:"auth"`
		Errors []string   `json:"errors"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxVaultAnswer)).Decode(&answer)
	switch status := response.StatusCode; {
	case len(answer.Errors) > 0:
		return vaultLease{}, fmt.Errorf("it answered %d, %.1000q", status, strings.Join(answer.Errors, "; "))
	case status >= http.StatusMultipleChoices:
		return vaultLease{}, fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	case err != nil && status != http.StatusNoContent:
		return vaultLease{}, fmt.Errorf("the answer is not Vault's: %w", err)
	}
	return answer.Auth, nil
}
