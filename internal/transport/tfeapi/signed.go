package tfeapi

import (
	"net/http"
	"time"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// grant is a kind of signed URL. The clients send no token with uploads and log
// reads, and drop a log URL's query, so the signature is in the path.
type grant struct {
	name     string
	lifetime time.Duration
}

var (
	uploadConfiguration = grant{"configuration", time.Hour}
	uploadState         = grant{"state", time.Hour}
	uploadJSONState     = grant{"json-state", time.Hour}
	// A CLI fetches a log's URL once, so it has to outlive the queue and the phase.
	readPlanLog  = grant{"plan-log", 48 * time.Hour}
	readApplyLog = grant{"apply-log", 48 * time.Hour}
)

func (g grant) path() string { return "/api/signed/" + g.name + "/" }

func (g grant) pattern() string { return g.path() + "{signature}" }

// sign returns a URL that gives its holder the grant on subject.
func (c *call) sign(g grant, subject string) string {
	return c.link(g.path() + c.api.Keys.Sign(g.name, subject, time.Now().Add(g.lifetime)))
}

// uploadURL is a right to write, so only the author of what awaits content gets it.
func (c *call) uploadURL(g grant, subject, authorID string) *string {
	if authorID != c.caller.ID || c.caller.Run != nil {
		return nil
	}
	return new(c.sign(g, subject))
}

// signed adapts a handler for a signed URL, whose subject becomes its {id}.
func (a *API) signed(g grant, h handler) http.Handler {
	return a.open(func(c *call) error {
		subject, ok := a.Keys.Verify(g.name, c.r.PathValue("signature"), time.Now())
		if !ok {
			return errs.New(errs.Forbidden, "the URL has expired or was altered: read the resource again for a new one, or create a configuration version anew")
		}
		c.r.SetPathValue("id", subject)
		return h(c)
	})
}
