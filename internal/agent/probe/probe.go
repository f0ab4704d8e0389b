// Package probe tries a credential on its target from where runs execute, and
// says step by step how far it got. It runs no program, and changes nothing but
// this: it redeems an LXD trust token.
package probe

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/credential"
)

const (
	defaultTimeout = 5 * time.Second
	// maxText bounds a step's texts, which quote the target.
	maxText = 1000
)

// Options are all optional.
type Options struct {
	// Agent is what the report calls this machine. The default is its host name.
	Agent string
	// Timeout bounds each look-up, connection and request. The default is five
	// seconds, and no check waits for more than eight of them in a row.
	Timeout time.Duration

	// The network is the machine's own unless a test gives another.
	resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	proxy   func(*http.Request) (*url.URL, error)
}

// Check tries the credential, and enrols an LXD client that has a token. It is
// safe to repeat, also when the report of an enrolment was lost.
func Check(ctx context.Context, c credential.Credential, options Options) agentproto.CheckReport {
	k := &check{Options: options.withDefaults()}
	switch {
	case c.LXD != nil:
		k.lxd(ctx, c.LXD)
	case c.Kubernetes != nil:
		k.kubernetes(ctx, c.Kubernetes)
	case c.OpenStack != nil:
		k.openStack(ctx, c.OpenStack)
	case c.Registry != nil:
		k.registry(ctx, c.Registry)
	default:
		k.record(failed("This agent does not know the connection's kind.").fix("Upgrade the agent to the server's version."))
	}
	return k.finish(c.Secrets())
}

func (o Options) withDefaults() Options {
	if o.Agent == "" {
		name, _ := os.Hostname() // there is a name for a machine without one
		o.Agent = cmp.Or(name, "the agent")
	}
	o.Timeout = cmp.Or(o.Timeout, defaultTimeout)
	if o.resolve == nil {
		o.resolve = net.DefaultResolver.LookupNetIP
	}
	if o.dial == nil {
		o.dial = (&net.Dialer{Timeout: o.Timeout}).DialContext
	}
	if o.proxy == nil {
		// Runs inherit the agent's proxy variables.
		o.proxy = http.ProxyFromEnvironment
	}
	return o
}

var stepNames = []agentproto.StepName{
	agentproto.StepResolve, agentproto.StepTCP, agentproto.StepTLS, agentproto.StepTrust, agentproto.StepPermission,
}

// A check is a report in the making.
type check struct {
	Options
	report agentproto.CheckReport
}

// record ends the next step, and reports whether the check can go on.
func (k *check) record(r result) bool {
	r.Name = stepNames[len(k.report.Steps)]
	k.report.Steps = append(k.report.Steps, agentproto.Step(r))
	return r.Status != agentproto.StepFailed
}

func (k *check) finish(secrets []string) agentproto.CheckReport {
	for len(k.report.Steps) < len(stepNames) {
		k.record(skipped("Not tried."))
	}
	// The longest first, since one may contain another.
	secrets = slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return len(b) - len(a) })
	for i := range k.report.Steps {
		step := &k.report.Steps[i]
		// A fix quotes no answer, and a gap in its words would show a password such as "password".
		step.Detail, step.Fix = plain(step.Detail, secrets), plain(step.Fix, nil)
	}
	return k.report
}

// plain makes a target's words fit to show: one short line, without control characters or secrets.
func plain(text string, secrets []string) string {
	for _, secret := range secrets {
		if len(secret) >= agentproto.MinMaskedInCheck {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	if len(text) > maxText {
		text = strings.ToValidUTF8(text[:maxText], "") + "…"
	}
	return text
}

// A result is a step that has no name yet.
type result agentproto.Step

func passed(format string, args ...any) result {
	return result{Status: agentproto.StepPassed, Detail: fmt.Sprintf(format, args...)}
}

func warned(format string, args ...any) result {
	return result{Status: agentproto.StepWarned, Detail: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) result {
	return result{Status: agentproto.StepFailed, Detail: fmt.Sprintf(format, args...)}
}

func skipped(format string, args ...any) result {
	return result{Status: agentproto.StepSkipped, Detail: fmt.Sprintf(format, args...)}
}

func (r result) fix(format string, args ...any) result {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}
