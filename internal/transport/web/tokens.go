package web

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// lifetimes are the choices for a token's expiry, in days. The first is the default.
type lifetimes []ui.Option

var yearly = lifetimes{
	{Value: "365", Label: "1 year"},
	{Value: "7", Label: "7 days"},
	{Value: "30", Label: "30 days"},
	{Value: "90", Label: "90 days"},
	{Value: "730", Label: "2 years"},
	{Value: untilDate, Label: "A date…"},
}

// lasting is for agents, which nobody is there to give a new token.
var lasting = append(lifetimes{{Label: "Never"}}, yearly...)

const untilDate = "date"

func (v *visit) tokenOptions() identity.TokenOptions {
	options := identity.TokenOptions{Description: v.field("description")}
	if days, _ := strconv.Atoi(v.field("lifetime")); days != 0 {
		options.ExpiresAt = db.At(time.Now().AddDate(0, 0, days))
	} else if v.field("lifetime") == untilDate {
		// What is no date is long past, and so gets the token's own refusal.
		day, _ := time.Parse(time.DateOnly, v.field("expired-at"))
		options.ExpiresAt = max(db.At(day), 1)
	}
	return options
}

// host is the server's name, as a CLI knows it.
func (v *visit) host() string {
	_, host, _ := strings.Cut(v.site(), "://")
	return host
}

func (v *visit) revealToken(token *identity.Token, err error) (result, error) {
	if err != nil {
		return result{}, err
	}
	return result{secret: &ui.Secret{
		Title: "Your new token", Value: token.Secret, Advice: "To use it with OpenTofu or Terraform, put this in ~/.terraformrc.",
		Command: fmt.Sprintf("credentials %q {\n  token = %q\n}", v.host(), token.Secret),
	}}, nil
}

// revokeToken serves every list of tokens, at LIST/tokens/{token}/revoke.
func revokeToken(v *visit) (result, error) {
	list := strings.TrimSuffix(v.r.URL.Path, "/tokens/"+v.path("token")+"/revoke")
	return result{to: local(list), notice: "The token is revoked."}, v.Identity.RevokeToken(v.ctx, v.caller, v.path("token"))
}
