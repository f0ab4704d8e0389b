package web

import "github.com/headland-iac/headland/internal/control/issuer"

const (
	issuerPath    = "/admin/identity"
	keyTimeLayout = "2006-01-02 15:04 MST"
)

func showIssuer(v *visit) error {
	keys, err := v.Issuer.Keys(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.show(issuerPage(v, v.Issuer.Discovery(), keys))
}

func rotateIdentityKey(v *visit) (result, error) {
	k, err := v.Issuer.Rotate(v.ctx, v.caller, issuer.Rotation{})
	if err == nil && k.Status == issuer.Signing {
		return result{to: issuerPath, notice: "The first key is published."}, nil
	}
	return result{to: issuerPath, notice: "A new key is published. It starts to sign in a day."}, err
}

func revokeIdentityKeys(v *visit) (result, error) {
	_, err := v.Issuer.Rotate(v.ctx, v.caller, issuer.Rotation{Revoke: true})
	return result{to: issuerPath, notice: "A new key signs, and all others are withdrawn."}, err
}
