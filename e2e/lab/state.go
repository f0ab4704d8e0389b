package lab

import (
	"cmp"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/hashicorp/go-tfe"
)

// State is a state file, and the parts of it that tests look at.
type State struct {
	Raw       []byte `json:"-"`
	Serial    int64
	Lineage   string
	Outputs   map[string]struct{ Value any }
	Resources []struct{ Mode, Module, Type, Name string }
}

// NewState returns a state with one output, "note". Its spacing is odd, so that
// a server that encoded it afresh would be caught.
func NewState(lineage string, serial int64, note string) State {
	const format = "{ \"version\":4,\t\"terraform_version\": \"1.6.0\",\r\n  \"serial\" : %d, \"lineage\": %q,\n" +
		"\"outputs\": {\"note\": {\"value\": %q, \"type\": \"string\"}}, \"resources\": [ ] }\n\n"
	return State{Raw: fmt.Appendf(nil, format, serial, lineage, note), Serial: serial, Lineage: lineage}
}

// Addresses returns the managed resources, sorted.
func (s State) Addresses() []string {
	var addresses []string
	for _, r := range s.Resources {
		if r.Mode != "managed" {
			continue
		}
		address := r.Type + "." + r.Name
		if r.Module != "" {
			address = r.Module + "." + address
		}
		addresses = append(addresses, address)
	}
	slices.Sort(addresses)
	return addresses
}

// HasState reports whether the workspace has a current state version.
func (w *Workspace) HasState() bool {
	w.t.Helper()
	answer := w.server.Request(http.MethodGet, w.Path("current-state-version"), nil)
	return answer.Status != http.StatusNotFound && answer.OK().Succeeded()
}

// State downloads the current state.
func (w *Workspace) State() State {
	w.t.Helper()
	version, err := w.api.StateVersions.ReadCurrent(w.t.Context(), w.ID)
	Check(w.t, err)
	return w.download(version)
}

// StateHistory downloads the first page of finalized state versions, newest first.
func (w *Workspace) StateHistory() []State {
	w.t.Helper()
	list, err := w.api.StateVersions.List(w.t.Context(), &tfe.StateVersionListOptions{Organization: w.Org.Name, Workspace: w.Name})
	Check(w.t, err)
	var history []State
	for _, version := range list.Items {
		if version.Status == tfe.StateVersionFinalized {
			history = append(history, w.download(version))
		}
	}
	return history
}

func (w *Workspace) download(version *tfe.StateVersion) State {
	w.t.Helper()
	raw, err := w.api.StateVersions.Download(w.t.Context(), version.DownloadURL)
	Check(w.t, err)
	state := State{Raw: raw}
	Check(w.t, json.Unmarshal(raw, &state))
	return state
}

// An Upload is one of the two ways to send a state.
type Upload string

// The ways to send a state.
const (
	Inline  Upload = "inline"   // in the request that creates the version
	TwoStep Upload = "two-step" // to the URL in that request's answer
)

// A StateWrite is a request to store a state.
type StateWrite struct {
	State
	Upload Upload // inline by default
	MD5    string // the true one by default
	Force  bool
}

func (write StateWrite) attrs() Attrs {
	return Attrs{
		"serial":  write.Serial,
		"lineage": write.Lineage,
		"md5":     cmp.Or(write.MD5, fmt.Sprintf("%x", md5.Sum(write.Raw))),
		"force":   write.Force,
	}
}

// WriteState sends a state without taking the lock. It returns the first
// refusal, or else the last answer.
func (w *Workspace) WriteState(write StateWrite) Response {
	w.t.Helper()
	if write.Upload != TwoStep {
		attrs := write.attrs()
		attrs["state"] = write.Raw // JSON makes it base64
		return w.postState(attrs)
	}
	answer := w.AnnounceState(write)
	if !answer.Succeeded() {
		return answer
	}
	return w.server.RequestAs("", http.MethodPut, answer.Resource().Attr("hosted-state-upload-url"), write.Raw)
}

// AnnounceState takes the first step of a two-step upload.
func (w *Workspace) AnnounceState(write StateWrite) Response {
	w.t.Helper()
	return w.postState(write.attrs())
}

func (w *Workspace) postState(attrs Attrs) Response {
	w.t.Helper()
	return w.server.Request(http.MethodPost, w.Path("state-versions"), Document("state-versions", attrs))
}

// PushState locks the workspace, stores a state and unlocks it.
func (w *Workspace) PushState(state State) {
	w.t.Helper()
	w.Action("lock").OK()
	w.WriteState(StateWrite{State: state}).OK()
	w.Action("unlock").OK()
}
