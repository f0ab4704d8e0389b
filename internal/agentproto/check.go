package agentproto

import (
	"slices"
	"time"
)

// CheckReport is what an agent found when it tried a credential on its target.
// It holds no secret.
type CheckReport struct {
	// Steps are in order. Those after a failed one are skipped.
	Steps []Step `json:"steps"`
	// Address is the HOST:PORT that answered.
	Address string `json:"address,omitempty"`
	// ServerCertificate is that of an LXD server, in PEM, once it has matched the
	// fingerprint or there was none to match. It is kept with Address, even if a
	// later step fails.
	ServerCertificate string `json:"server_certificate,omitempty"`
	// Fingerprint is the SHA-256 of ServerCertificate, in hex.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Enrolled means that an LXD server trusts the client, so its token can be forgotten.
	Enrolled bool `json:"enrolled,omitempty"`
	// Certificates are those that the target presented.
	Certificates []PresentedCertificate `json:"certificates,omitempty"`
}

// Failure returns the step that failed, if one did.
func (r CheckReport) Failure() (Step, bool) {
	i := slices.IndexFunc(r.Steps, func(s Step) bool { return s.Status == StepFailed })
	if i < 0 {
		return Step{}, false
	}
	return r.Steps[i], true
}

// Step is one part of a check. Its texts are plain, and each on one line.
type Step struct {
	Name   StepName   `json:"name"`
	Status StepStatus `json:"status"`
	Detail string     `json:"detail,omitempty"`
	Fix    string     `json:"fix,omitempty"`
}

// StepName says what a step tries.
type StepName string

// The steps, in order.
const (
	StepResolve    StepName = "name"       // the host's name has an address
	StepTCP        StepName = "tcp"        // its port takes a connection
	StepTLS        StepName = "tls"        // the target is who it should be
	StepTrust      StepName = "trust"      // it knows the credential
	StepPermission StepName = "permission" // and lets it do something
)

// StepStatus is how a step ended.
type StepStatus string

// The statuses.
const (
	StepPassed  StepStatus = "passed"
	StepWarned  StepStatus = "warned" // passed, with something to put right
	StepFailed  StepStatus = "failed"
	StepSkipped StepStatus = "skipped"
)

// PresentedCertificate is one of a target's chain.
type PresentedCertificate struct {
	Subject  string    `json:"subject"`
	NotAfter time.Time `json:"not_after"`
}

// MinMaskedInCheck is the length of the shortest secret that is masked in a report. Masking a
// shorter one, such as "admin", would garble the report's own words, and give it away by the gaps.
const MinMaskedInCheck = 6
