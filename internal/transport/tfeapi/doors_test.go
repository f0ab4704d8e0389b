package tfeapi

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/transport/agentapi"
)

// This file is the matrix of the routes that take no caller's token.

var publicRoutes = []string{"GET /.well-known/terraform.json", "GET /.well-known/openid-configuration", "GET /.well-known/jwks", "GET /api/v2/ping", "/api/"}

// signedMatrix has each signed route's grant, and the name of its subject.
var signedMatrix = map[string]struct {
	grant   grant
	subject string
}{
	"PUT /api/signed/configuration/{signature}": {uploadConfiguration, "cv"},
	"PUT /api/signed/state/{signature}":         {uploadState, "sv"},
	"PUT /api/signed/json-state/{signature}":    {uploadJSONState, "sv"},
	"GET /api/signed/plan-log/{signature}":      {readPlanLog, "run"},
	"GET /api/signed/apply-log/{signature}":     {readApplyLog, "run"},

	"GET /api/signed/mirrored-provider/{signature}":            {readMirroredProvider, "package"},
	"GET /api/v2/signed/mirrored-module/{signature}/{file}":    {readMirroredModule, "mirroredmodule"},
	"PUT /api/signed/policy-set/{signature}":                   {uploadPolicySet, "policyversion"},
	"PUT /api/signed/module/{signature}":                       {uploadModule, "moduleversion"},
	"GET /api/v2/signed/module-archive/{signature}/{file}":     {readModule, "moduleversion"},
	"PUT /api/signed/provider-sums-upload/{signature}":         {uploadSums, "providerversion"},
	"PUT /api/signed/provider-signature-upload/{signature}":    {uploadSignature, "providerversion"},
	"PUT /api/signed/provider-upload/{signature}":              {uploadProvider, "platform"},
	"GET /api/v2/signed/provider-sums/{signature}/{file}":      {readSums, "providerversion"},
	"GET /api/v2/signed/provider-signature/{signature}/{file}": {readSignature, "providerversion"},
	"GET /api/v2/signed/private-provider/{signature}/{file}":   {readProvider, "platform"},
}

// agentMatrix has the one role whose token opens each route of the agents.
var agentMatrix = map[string]role{
	"PUT /api/agent/agents/{agent}":                  agentToken,
	"POST /api/agent/agents/{agent}/claim":           agentToken,
	"POST /api/agent/agents/{agent}/errands":         agentToken,
	"PUT /api/agent/agents/{agent}/errands/{errand}": agentToken,
	"DELETE /api/agent/agents/{agent}":               agentToken,
	"POST /api/agent/job/start":                      runToken,
	"POST /api/agent/job/heartbeat":                  runToken,
	"GET /api/agent/job/configuration":               runToken,
	"GET /api/agent/job/directory":                   runToken,
	"GET /api/agent/job/state":                       runToken,
	"PUT /api/agent/job/log/{offset}":                runToken,
	"PUT /api/agent/job/ledger/{position}":           runToken,
	"PUT /api/agent/job/states/{number}":             runToken,
	"PUT /api/agent/job/artifacts/{name}":            runToken,
	"GET /api/agent/job/supplies/{id}":               runToken,
	"POST /api/agent/job/providers":                  runToken,
	"POST /api/agent/job/engine":                     runToken,
	"POST /api/agent/job/finish":                     runToken,
}

type routeList []string

func (l *routeList) Handle(pattern string, _ http.Handler) { *l = append(*l, pattern) }

func TestEveryRegisteredRouteIsInAMatrix(t *testing.T) {
	var registered routeList
	new(API).Register(&registered)
	new(agentapi.API).Register(&registered)
	for _, route := range registered {
		_, authenticated := matrix[strings.Replace(route, basePath, "", 1)]
		_, signed := signedMatrix[route]
		if !authenticated && !signed && agentMatrix[route] == "" && !slices.Contains(publicRoutes, route) {
			t.Errorf("%s has no rule", route)
		}
	}
	if rules := len(matrix) + len(signedMatrix) + len(agentMatrix) + len(publicRoutes); rules != len(registered) {
		t.Errorf("there are %d routes and %d rules", len(registered), rules)
	}
}

// knock returns the status of a request as an agent would send it. No answer is held back.
func (w *world) knock(r role, request, body string) int {
	released := make(chan struct{})
	close(released)
	method, target, _ := strings.Cut(request, " ")
	sent := httptest.NewRequestWithContext(events.WithRelease(w.t.Context(), released), method, target, strings.NewReader(body))
	sent.Header.Set("Authorization", "Bearer "+w.token(r))
	sent.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	sent.Header.Set(agentproto.VersionHeader, strconv.Itoa(agentproto.Version))
	answer := httptest.NewRecorder()
	w.mux.ServeHTTP(answer, sent)
	return answer.Code
}

func TestOnlyItsOwnSignatureOpensASignedRoute(t *testing.T) {
	eachWorld(t, func(w *world) {
		withMirroredProvider(w)
		withMirroredModule(w)
		withPolicies(w)
		for route, rule := range signedMatrix {
			subject, later := w.ids[rule.subject], time.Now().Add(time.Hour)
			signed := func(signature string) string { return strings.Replace(route, "{signature}", signature, 1) }
			wrong := []string{subject, w.api.Keys.Sign(rule.grant.name, subject, time.Now().Add(-time.Hour))}
			for _, other := range signedMatrix {
				if other.grant != rule.grant {
					wrong = append(wrong, w.api.Keys.Sign(other.grant.name, subject, later))
				}
			}
			for _, r := range everyone {
				for _, signature := range wrong {
					w.equal(route+" as "+string(r), w.knock(r, signed(signature), "{}"), http.StatusForbidden)
				}
			}
			status := w.knock(anonymous, signed(w.api.Keys.Sign(rule.grant.name, subject, later)), "{}")
			if !slices.Contains([]int{http.StatusOK, http.StatusConflict, http.StatusUnprocessableEntity}, status) {
				w.t.Errorf("%s with its signature answered %d", route, status)
			}
		}
	})
}

func TestOnlyItsOwnTokenOpensAnAgentRoute(t *testing.T) {
	eachWorld(t, func(shared *world) {
		(&agentapi.API{Fleet: shared.api.Fleet, Runs: shared.api.Runs, Mirror: shared.api.Mirror, Supply: shared.api.Supply, Connections: shared.api.Connections, Log: shared.api.Log}).Register(shared.mux)
		for route, own := range agentMatrix {
			body := ""
			if strings.HasSuffix(route, "/claim") {
				body = `{"token": "` + agentproto.JobTokenPrefix + strings.Repeat("x", 40) + `"}`
			}
			for _, r := range everyone {
				w := shared
				if r == own {
					w = shared.newWorld() // which the call may use up
				}
				request := strings.NewReplacer("{agent}", w.ids["agent"], "{offset}", "0", "{position}", "0", "{number}", "1",
					"{name}", string(agentproto.ArtifactSchemas)).Replace(route)
				if status := w.knock(r, request, body); (status == http.StatusUnauthorized) == (r == own) || status >= http.StatusInternalServerError {
					w.t.Errorf("%s as %s answered %d", route, r, status)
				}
			}
		}
	})
}
