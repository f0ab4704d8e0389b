package connection_test

import (
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
)

const day = 24 * time.Hour

func presenting(lifetime time.Duration) agentproto.CheckReport {
	report := reportOf(agentproto.StepPassed, "")
	report.Certificates = []agentproto.PresentedCertificate{{Subject: "registry.test", NotAfter: time.Now().Add(lifetime)}}
	return report
}

func TestACertificateNearItsEndIsShownAndNotedOnce(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		source := login
		source.CA, _ = newCertificate(20 * day)
		c := w.add("charts", source)
		must.Get(w.Connections.Attach(w.ctx, w.admin, c, connection.Terms{ProjectID: db.Ref(w.ws.ProjectID)}))
		w.age(time.Hour)
		for range 2 {
			must.Do(w.Connections.WatchExpiry(w.ctx))
		}
		got := w.get(c)
		if !strings.Contains(got.ExpiryWarning(time.Now()), "authority certificate") || len(got.Announced.V) != 1 {
			t.Errorf("the warning is %q, and it was announced %d times", got.ExpiryWarning(time.Now()), len(got.Announced.V))
		}
		if early, late := got.ExpiryWarning(time.Now().Add(-11*day)), got.ExpiryWarning(time.Now().Add(21*day)); early != "" || !strings.Contains(late, "expired") {
			t.Errorf("a month before, the warning is %q, and afterwards %q", early, late)
		}
	})
}

func TestATargetsCertificateIsLookedAtAgainUntilItIsRenewed(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		c := w.add("charts", login)
		w.answer(presenting(5 * day))
		if must.Do(w.Connections.WatchExpiry(w.ctx)); w.get(c).ExpiryWarning(time.Now()) == "" || w.take(w.agent) != nil {
			t.Fatal("a fresh check gave no warning, or was repeated")
		}
		w.age(2 * day)
		must.Do(w.Connections.WatchExpiry(w.ctx))
		if w.answer(presenting(20 * day)); w.get(c).ExpiryWarning(time.Now()) != "" {
			t.Error("the warning outlived the certificate")
		}
	})
}
