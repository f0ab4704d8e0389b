package notify

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/mailer"
)

const (
	maxConfigurations = 20
	// maxRecipients bounds addresses and users each. No relay need take over 100 in all.
	maxRecipients = 50
)

// Settings change a configuration. A nil field is left alone.
type Settings struct {
	Name        *string      `json:"name"`
	Destination *Destination `json:"destination-type"`
	Enabled     *bool        `json:"enabled"`
	Triggers    *[]Trigger   `json:"triggers"`
	URL         *string      `json:"url"`
	Token       *string      `json:"token"`
	Addresses   *[]string    `json:"email-addresses"`
	UserIDs     *[]string    `json:"-"`
}

// draft is a configuration with new settings that are sound, and not yet saved.
type draft struct {
	*Configuration
	workspace *workspace.Workspace
	// memberships is nil if the users stay as they are.
	memberships *[]string
	// unproven means that it is about to send where nothing is known to arrive.
	unproven bool
}

func (s *Service) draft(ctx context.Context, r db.Reader, w *workspace.Workspace, c *Configuration, settings Settings) (*draft, error) {
	before := *c
	if err := c.apply(settings); err != nil {
		return nil, err
	}
	if c.Destination == Email && c.Enabled && !before.Enabled && !s.Mailer.Configured() {
		return nil, errs.Field("enabled", "cannot be switched on, since %v", mailer.ErrNoRelay)
	}
	d := &draft{Configuration: c, workspace: w}
	d.unproven = c.Enabled && c.Destination != Email && (!before.Enabled || c.endpoint != before.endpoint)
	if settings.UserIDs == nil {
		return d, nil
	}
	memberships, err := membershipsOf(ctx, r, w, *settings.UserIDs)
	d.memberships = &memberships
	return d, err
}

func (c *Configuration) apply(s Settings) error {
	if c.Destination != "" && s.Destination != nil && *s.Destination != c.Destination {
		return errs.Field("destination-type", "cannot be changed: create another configuration")
	}
	db.Set(&c.Name, s.Name)
	db.Set(&c.Destination, s.Destination)
	db.Set(&c.Enabled, s.Enabled)
	db.Set(&c.Triggers.V, s.Triggers)
	db.Set(&c.endpoint.URL, s.URL)
	db.Set(&c.endpoint.Token, s.Token)
	db.Set(&c.Addresses.V, s.Addresses)
	c.endpoint.URL = strings.TrimSpace(c.endpoint.URL)
	if len(c.Addresses.V) > maxRecipients {
		return errs.Field("email-addresses", "is past the limit of %d", maxRecipients)
	}
	for _, trigger := range c.Triggers.V {
		if !slices.Contains(Triggers, trigger) {
			return errs.Field("triggers", "has %.60q, which is not one of %q", trigger, Triggers)
		}
	}
	c.Triggers.V, c.Addresses.V = distinct(c.Triggers.V), distinct(c.Addresses.V)
	if strings.TrimSpace(c.Name) == "" {
		return errs.Field("name", "is required")
	}
	return errs.First(errs.CheckText("name", c.Name, 255), c.checkDestination(s.UserIDs != nil && len(*s.UserIDs) > 0))
}

func (c *Configuration) checkDestination(hasUsers bool) error {
	switch {
	case !slices.Contains([]Destination{Generic, Slack, Teams, Email}, c.Destination):
		return errs.Field("destination-type", `must be "generic", "slack", "microsoft-teams" or "email", not %.40q`, c.Destination)
	case c.Destination != Generic && c.Signed():
		return errs.Field("token", `is only for the destination-type "generic"`)
	case c.Destination != Email && len(c.Addresses.V) > 0:
		return errs.Field("email-addresses", `is only for the destination-type "email"`)
	case c.Destination != Email && hasUsers:
		return errs.Field("users", `is only for the destination-type "email"`)
	case c.Destination != Email:
		return errs.First(checkURL(c.URL()), errs.CheckText("token", c.endpoint.Token, 4096))
	case c.URL() != "":
		return errs.Field("url", `is not for the destination-type "email", which goes through the server's relay`)
	}
	for _, address := range c.Addresses.V {
		if err := mailer.CheckAddress("email-addresses", address); err != nil {
			return err
		}
	}
	return nil
}

func checkURL(address string) error {
	if address == "" {
		return errs.Field("url", "is required")
	}
	if u, err := url.Parse(address); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(address, " ") {
		return errs.Field("url", "must be an http:// or https:// URL, with a host and no spaces")
	}
	return errs.CheckText("url", address, 4096)
}

// distinct trims values and drops repeats. It keeps the order, which clients compare.
func distinct[T ~string](values []T) []T {
	kept := []T{}
	for _, value := range values {
		if value = T(strings.TrimSpace(string(value))); !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}

func membershipsOf(ctx context.Context, r db.Reader, w *workspace.Workspace, userIDs []string) ([]string, error) {
	if len(userIDs) > maxRecipients {
		return nil, errs.Field("users", "is past the limit of %d", maxRecipients)
	}
	var memberships []string
	for _, userID := range distinct(userIDs) {
		membership, err := db.Find[string](ctx, r, `SELECT id FROM memberships WHERE user_id = $1 AND organization_id = $2`, userID, w.OrganizationID)
		if err != nil {
			return nil, err
		}
		if membership == nil {
			return nil, errs.Field("users", "names %.60q, who is not a member of %s", userID, w.Organization)
		}
		memberships = append(memberships, *membership)
	}
	return memberships, nil
}
