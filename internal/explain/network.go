package explain

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
)

// relayed are signs that a server answered, and tells of a call of its own: Kubernetes
// to a webhook or a node, LXD or Docker for an image, Vault to a database.
const relayed = `(?i)failed calling webhook|conversion webhook|Internal error occurred|error dialing backend|error trying to reach service|` +
	`Error response from daemon|Failed getting (?:remote )?image|(?:status|code)"?[:= ]+'?[45]\d\d(?:[^\d/]|$)`

// callsOut reports whether an error is that of a call from the agent. What init
// and the agent report may be the server's own trouble with a registry.
func (e *failure) callsOut() bool {
	return (e.Command == "plan" || e.Command == "apply") && !regexp.MustCompile(relayed).MatchString(e.text)
}

// isMetadataService reports whether a host is where a cloud's SDK looks last for
// credentials. What is wrong then is that it found none before.
func isMetadataService(host string) bool {
	return net.ParseIP(host).IsLinkLocalUnicast() || host == "fd00:ec2::254" || strings.HasPrefix(host, "metadata.google.internal")
}

// calledHost returns the host and port in the URL of a request that failed, or "".
func (e *failure) calledHost() string {
	if match := regexp.MustCompile(`"(https?://[^"\s]+)":`).FindStringSubmatch(e.text); match != nil {
		if address, err := url.Parse(match[1]); err == nil {
			return address.Host
		}
	}
	return ""
}

// atHost places a finding at the setting that names a host, in the resource or its provider.
func (e *failure) atHost(f finding, host string) finding {
	for _, o := range []object{e.subject, e.provider} {
		if s := o.search(func(s *setting) bool { return host != "" && strings.Contains(o.module.text(s), host) }); s != nil {
			return e.at(f, o, s)
		}
	}
	return f
}

func unknownHost(e *failure, groups []string) finding {
	if !e.callsOut() || isMetadataService(groups[0]) {
		return finding{}
	}
	return e.atHost(finding{
		Cause: fmt.Sprintf("The agent could not resolve the name %s.", groups[0]),
		Fix:   "Check its spelling. If it is a private name, run the workspace on an agent pool inside that network.",
	}, groups[0])
}

func unreachable(e *failure, groups []string) finding {
	address, symptom := groups[0], groups[1]
	host, port, err := net.SplitHostPort(address)
	if !e.callsOut() || err != nil || isMetadataService(host) {
		return finding{}
	}
	f := finding{
		Cause: fmt.Sprintf("The agent got no answer from %s (%s). A firewall drops the traffic, or the agent is not on that network.", address, symptom),
		Fix:   fmt.Sprintf("Have %s and the firewalls on the way accept TCP port %s from the agent, or run the workspace on an agent pool inside that network.", host, port),
	}
	if symptom == "connection refused" {
		f.Cause = fmt.Sprintf("%s refused the agent's connection: nothing listens on that port, or a firewall rejects it.", address)
		f.Fix = fmt.Sprintf("Check the address, and that the service is running and listens on port %s.", port)
		if net.ParseIP(host).IsLoopback() {
			f.Fix += " In a run, " + host + " is the agent and not your own machine."
		}
	}
	if called := e.calledHost(); called != "" {
		address = called
	}
	return e.atHost(f, address)
}

func unknownAuthority(e *failure, _ []string) finding {
	if !e.callsOut() {
		return finding{}
	}
	host, server := e.calledHost(), "the server"
	if host != "" {
		server = host
	}
	return e.atHost(finding{
		Cause: fmt.Sprintf("The certificate of %s is signed by an authority that the run does not trust.", server),
		Fix: "Give that authority's certificate to the provider or to its connection, or add it to the agent's trust store. " +
			"If this used to work, the server may have been rebuilt with a new one. Do not turn verification off.",
	}, host)
}
