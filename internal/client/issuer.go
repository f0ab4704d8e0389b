package client

import (
	"context"
	"net/http"
	"time"
)

const identityKeysPath = "admin/identity-keys"

// IdentityKey is a key with which the server signs the tokens of runs.
type IdentityKey struct {
	Identity
	Status      string     `json:"status"`
	SignsFrom   time.Time  `json:"signs-from"`
	TokensEndAt *time.Time `json:"tokens-end-at"`
}

// IdentityKeys returns the published keys, the latest first.
func (c *Client) IdentityKeys(ctx context.Context) ([]IdentityKey, error) {
	return list[IdentityKey](ctx, c, identityKeysPath, nil, 0)
}

// RotateIdentityKey adds a key. With revoke it signs at once, and all others are withdrawn.
func (c *Client) RotateIdentityKey(ctx context.Context, revoke bool) (IdentityKey, error) {
	return one[IdentityKey](c.send(ctx, http.MethodPost, identityKeysPath, body(struct {
		Revoke bool `json:"revoke-others"`
	}{revoke}, nil)))
}
