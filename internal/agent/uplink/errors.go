package uplink

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
)

// Refusal is a server's final answer to a call.
type Refusal struct {
	Status  int
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// SetupError means that the agent has the wrong address, CA or version. It stops
// an agent from starting. Later it is waited out like an outage, so that a
// mistake at a load balancer costs no job its state.
type SetupError struct {
	Message string
}

func (e *SetupError) Error() string { return e.Message }

// Refused reports whether err is a Refusal.
func Refused(err error) bool {
	_, ok := errors.AsType[*Refusal](err)
	return ok
}

// Unknown reports whether err says that the server does not know the token.
func Unknown(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Status == http.StatusUnauthorized
}

func refusedOrMisconfigured(err error) bool {
	_, ok := errors.AsType[*SetupError](err)
	return ok || Refused(err)
}

// explain says in one line why the server could not be reached.
func (c *Client) explain(err error) error {
	if fault, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &SetupError{fmt.Sprintf("the certificate of %s is not trusted (%v): pass the server's CA with --ca-file, and use a name that the certificate has", c.base, fault.Err)}
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return &SetupError{fmt.Sprintf("%s does not speak TLS: check the address, or use http:// for a server with --plain-http", c.base)}
	}
	if fault, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("the name %s does not resolve: check the address", fault.Name)
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Errorf("cannot connect to %s: connection refused; check the address, and that the server is running", c.base)
	}
	return fmt.Errorf("cannot reach %s: %w", c.base, err)
}
