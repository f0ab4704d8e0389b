package connection_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/errs"
)

func TestAnErrandSurvivesLostAnswersAndLostAgents(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		c, second := w.add("charts", login), w.join(w.agent.Token)
		errand := w.take(w.agent)
		must.Get(w.Connections.StartCheck(w.ctx, w.admin, c, nil))
		if again := w.take(w.agent); again == nil || again.ID != errand.ID {
			t.Fatalf("a repeated call got %+v", again)
		}
		if w.take(w.agent, errand.ID) != nil || w.take(second) != nil {
			t.Fatal("an errand that is under way was given out again")
		}
		must.Do(w.Fleet.Exit(w.ctx, w.agent))
		if passedOn := w.take(second); passedOn == nil || passedOn.ID != errand.ID {
			t.Fatalf("after its agent left, the next got %+v", passedOn)
		}
		must.Do(w.Connections.ReportErrand(w.ctx, w.agent, errand.ID, reportOf(agentproto.StepPassed, "from the one that left")))
		must.Do(w.Connections.ReportErrand(w.ctx, second, errand.ID, reportOf(agentproto.StepFailed, "wrong: hunter2-marker")))
		must.Do(w.Connections.ReportErrand(w.ctx, second, errand.ID, reportOf(agentproto.StepPassed, "a repeat")))
		if got := w.get(c); got.Status != connection.Failed || len(got.Steps.V) != 1 || strings.Contains(got.Steps.V[0].Detail, "hunter2") {
			t.Errorf("the check is %+v", got.Check)
		}
	})
}

func TestAReportShowsNoWeakPasswordByItsGaps(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		for _, password := range []string{"admin", "password"} {
			weak, report := login, reportOf(agentproto.StepFailed, "It refused the login of admin.")
			weak.Password, report.Steps[0].Fix = password, "Check the password."
			c := w.add(password, weak)
			if w.answer(report); w.get(c).Steps.V[0] != report.Steps[0] {
				t.Errorf("with %q, members read %+v", password, w.get(c).Steps.V[0])
			}
		}
	})
}

func TestACheckThatNobodyAnswersSaysWhy(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		c := w.add("charts", login)
		unanswered := func(reason string) {
			t.Helper()
			if got := w.get(c); got.Status != connection.Unanswered || !strings.Contains(got.Reason, reason) {
				t.Errorf("wanted %q, and the check is %+v", reason, got.Check)
			}
		}
		w.age(time.Hour)
		if unanswered("No agent took"); w.take(w.agent) != nil {
			t.Error("a check that has ended was given out")
		}
		must.Get(w.Connections.StartCheck(w.ctx, w.admin, c, nil))
		errand := w.take(w.agent)
		w.age(time.Hour)
		unanswered("did not report")
		if must.Do(w.Connections.ReportErrand(w.ctx, w.agent, errand.ID, reportOf(agentproto.StepPassed, ""))); w.get(c).Status != connection.Passed {
			t.Error("a late report was dropped")
		}
		pool := must.Get(w.Fleet.CreatePool(w.ctx, w.admin, "org", fleet.PoolSettings{Name: new("dmz")}))
		must.Get(w.Connections.StartCheck(w.ctx, w.admin, c, &pool.ID))
		unanswered(`Pool "dmz" has no live agent`)
	})
}

func TestACheckAsksAPoolWithNoAgentsToStartOne(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		pool := must.Get(w.Fleet.CreatePool(w.ctx, w.admin, "org", fleet.PoolSettings{Name: new("pods"), ManagedBy: new("an operator")}))
		expectQueued := func(want int, when string) {
			t.Helper()
			if got := must.Get(w.Fleet.Demand(w.ctx, w.admin, pool.ID, "")).Queued; got != want {
				t.Fatalf("%s, the pool's demand is %d", when, got)
			}
		}
		c := must.Get(w.Connections.Create(w.ctx, w.admin, "org", connection.Settings{Name: new("charts"), PoolID: &pool.ID, Source: login})).ID
		w.age(2 * time.Minute)
		expectQueued(1, "while the pod starts")
		pod := w.join(must.Get(w.Fleet.CreateToken(w.ctx, w.admin, pool.ID, identity.TokenOptions{})).Secret)
		errand := w.take(pod)
		expectQueued(1, "during the check")
		must.Do(w.Connections.ReportErrand(w.ctx, pod, errand.ID, reportOf(agentproto.StepPassed, "")))
		expectQueued(0, "after the check")
		must.Get(w.Connections.StartCheck(w.ctx, w.admin, c, nil))
		w.age(time.Hour)
		expectQueued(0, "after a check has lapsed")
	})
}

func TestOnlyTheChosenPoolGetsTheCredential(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		pool := must.Get(w.Fleet.CreatePool(w.ctx, w.admin, "org", fleet.PoolSettings{Name: new("dmz"), OrganizationScoped: new(false)}))
		member := w.join(must.Get(w.Fleet.CreateToken(w.ctx, w.admin, pool.ID, identity.TokenOptions{})).Secret)
		settings := connection.Settings{Name: new("charts"), PoolID: &pool.ID, Source: login}
		manager := &access.Caller{Grants: access.Grants{w.ws.OrganizationID: access.OrganizationRights{ManageWorkspaces: true}.Permissions()}}
		if _, err := w.Connections.Create(w.ctx, manager, "org", settings); !errs.Is(err, errs.Forbidden) {
			t.Errorf("a pool that allows no workspace was used: %v", err)
		}
		must.Get(w.Connections.Create(w.ctx, w.admin, "org", settings))
		if w.take(w.agent) != nil || w.take(member) == nil {
			t.Error("the errand went to the wrong pool")
		}
		if must.Do(w.Fleet.DeletePool(w.ctx, w.admin, pool.ID)); w.take(w.agent) != nil {
			t.Error("the errand of a deleted pool went to the built-in agent")
		}
	})
}

func TestEnrolmentPinsTheServerAndForgetsTheToken(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		certificate, fingerprint := newCertificate(1000 * time.Hour)
		token := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"fingerprint": %q, "secret": "s", "addresses": ["a.test:1", "b.test:1"]}`, fingerprint))
		c := w.add("lab", connection.Source{Kind: credential.KindLXD, Text: token})
		stored := func() *credential.LXD {
			must.Get(w.Connections.StartCheck(w.ctx, w.admin, c, nil))
			var given credential.Credential
			must.Do(json.Unmarshal(w.take(w.agent).Credential, &given))
			return given.LXD
		}
		report := reportOf(agentproto.StepPassed, "")
		report.Address, report.Enrolled = "b.test:1", true
		report.ServerCertificate, report.Fingerprint = newCertificate(time.Hour)
		if w.answer(report); stored().ServerCertificate != "" {
			t.Fatal("a server with another fingerprint was pinned")
		}
		report.ServerCertificate, report.Fingerprint = certificate, fingerprint
		w.answer(report)
		enrolled := stored()
		if enrolled.ServerCertificate != certificate || enrolled.Token != "" || w.get(c).Target != "b.test:1" {
			t.Fatalf("after enrolment the target is %s, with the token %q", w.get(c).Target, enrolled.Token)
		}

		outdated := w.take(w.agent)
		must.Get(w.Connections.Update(w.ctx, w.admin, c, connection.Settings{Source: connection.Source{Address: "c.test"}}))
		must.Do(w.Connections.ReportErrand(w.ctx, w.agent, outdated.ID, report))
		if moved := stored(); moved.ClientKey != enrolled.ClientKey || moved.Fingerprint != fingerprint || w.get(c).Target != "c.test:8443" {
			t.Errorf("a move led to %s, or changed the certificates", w.get(c).Target)
		}
	})
}
