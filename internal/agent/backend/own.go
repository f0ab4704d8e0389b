package backend

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
)

// registerOwn adds the few routes that a cloud backend uses when it runs
// locally and takes no lock.
func (e *Endpoint) registerOwn(mux *http.ServeMux) {
	for route, handler := range map[string]func(http.ResponseWriter, *http.Request) error{
		"GET /own/ping": func(http.ResponseWriter, *http.Request) error { return nil },
		"GET /own/organizations/{org}/entitlement-set":   e.entitlements,
		"GET /own/organizations/{org}/workspaces/{name}": e.workspace,
		"GET /own/workspaces/{id}/current-state-version": e.currentState,
		"GET /own/state": e.downloadState,
		"POST /own/workspaces/{id}/state-versions": e.beginState,
		"PUT /own/upload/{secret}/{number}/{part}": e.uploadPart,
		"GET /own/state-versions/{number}":         e.endState,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/vnd.api+json")
			w.Header().Set("TFP-API-Version", "2.6")
			w.Header().Set("TFP-AppName", "Terraform Enterprise")
			// Asks for snapshots during an apply, as often as engines take them.
			w.Header().Set("X-Terraform-Snapshot-Interval", "20")
			var err error = &refusal{http.StatusUnauthorized, "this endpoint serves one job, and needs its secret"}
			if e.hasSecret(r) || e.isSecret(r.PathValue("secret")) {
				err = handler(w, r)
			}
			if err != nil {
				writeError(w, err)
			}
		})
	}
}

type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

// writeError makes a failure of the disk a 500, which the engine tries again
// for some minutes before it falls back on errored.tfstate.
func writeError(w http.ResponseWriter, err error) {
	type problem struct {
		Status string `json:"status"`
		Title  string `json:"title"`
	}
	status := http.StatusInternalServerError
	if r, ok := errors.AsType[*refusal](err); ok {
		status = r.status
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string][]problem{"errors": {{strconv.Itoa(status), err.Error()}}}) // the engine is gone if this fails
}

func writeResource[A any](w http.ResponseWriter, kind, id string, attributes A) error {
	type resource struct {
		Type       string `json:"type"`
		ID         string `json:"id"`
		Attributes A      `json:"attributes"`
	}
	return json.NewEncoder(w).Encode(map[string]resource{"data": {kind, id, attributes}})
}

func (e *Endpoint) entitlements(w http.ResponseWriter, _ *http.Request) error {
	return writeResource(w, "entitlement-sets", e.spec.Organization, map[string]bool{"operations": true})
}

func (e *Endpoint) workspace(w http.ResponseWriter, _ *http.Request) error {
	return writeResource(w, "workspaces", e.spec.WorkspaceID, struct {
		Name        string   `json:"name"`
		Mode        string   `json:"execution-mode"`
		Version     string   `json:"terraform-version"`
		Permissions struct{} `json:"permissions"`
	}{Name: e.spec.Workspace, Mode: "local", Version: agentproto.Latest})
}

type stateVersion struct {
	DownloadURL   string `json:"hosted-state-download-url,omitempty"`
	UploadURL     string `json:"hosted-state-upload-url,omitempty"`
	JSONUploadURL string `json:"hosted-json-state-upload-url,omitempty"`
}

func (e *Endpoint) currentState(w http.ResponseWriter, _ *http.Request) error {
	if !e.spec.HasState {
		return &refusal{http.StatusNotFound, "the workspace has no state"}
	}
	return writeResource(w, "state-versions", "0", stateVersion{DownloadURL: e.OwnURL() + "state"})
}

func (e *Endpoint) downloadState(w http.ResponseWriter, r *http.Request) error {
	http.ServeFile(w, r, e.baseState)
	return nil
}

func (e *Endpoint) mayWrite() error {
	if e.spool.Job.Phase != agentproto.Apply {
		return &refusal{http.StatusForbidden, "a plan cannot write state"}
	}
	return nil
}

func (e *Endpoint) beginState(w http.ResponseWriter, r *http.Request) error {
	if err := e.mayWrite(); err != nil {
		return err
	}
	var request struct {
		Data struct {
			Attributes struct {
				agentproto.StateHeader
				Outputs base64Text `json:"json-state-outputs"`
				// Engines older than Terraform 1.6 send the files in the request.
				State base64Text `json:"state"`
				JSON  base64Text `json:"json-state"`
			} `json:"attributes"`
		} `json:"data"`
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return &refusal{http.StatusBadRequest, err.Error()}
	}
	sent := request.Data.Attributes
	number, err := e.spool.BeginState(sent.StateHeader)
	if err != nil {
		return err
	}
	for _, part := range []struct {
		name    string
		content base64Text
	}{{agentproto.PartOutputs, sent.Outputs}, {agentproto.PartJSON, sent.JSON}, {agentproto.PartState, sent.State}} {
		if part.content != "" {
			if err := e.spool.WritePart(number, part.name, part.content.reader()); err != nil {
				return err
			}
		}
	}
	if sent.State != "" {
		e.spool.EndState()
	}
	upload := fmt.Sprintf("%supload/%s/%d/", e.OwnURL(), e.Secret, number)
	return writeResource(w, "state-versions", strconv.Itoa(number), stateVersion{
		UploadURL: upload + agentproto.PartState, JSONUploadURL: upload + agentproto.PartJSON,
	})
}

type base64Text string

func (t base64Text) reader() io.Reader {
	return base64.NewDecoder(base64.StdEncoding, strings.NewReader(string(t)))
}

func (e *Endpoint) uploadPart(_ http.ResponseWriter, r *http.Request) error {
	if err := e.mayWrite(); err != nil {
		return err
	}
	number, err := strconv.Atoi(r.PathValue("number"))
	part := r.PathValue("part")
	if err != nil || part != agentproto.PartState && part != agentproto.PartJSON {
		return &refusal{http.StatusNotFound, "there is no such upload"}
	}
	return e.spool.WritePart(number, part, r.Body)
}

// endState answers the read with which the engine ends an upload.
func (e *Endpoint) endState(w http.ResponseWriter, r *http.Request) error {
	e.spool.EndState()
	return writeResource(w, "state-versions", r.PathValue("number"), stateVersion{})
}
