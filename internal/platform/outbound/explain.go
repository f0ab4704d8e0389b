package outbound

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Explain words a failed call for a user. The error's own text will not do: it
// quotes the URL, which may be a secret, and whatever a port that does not speak
// HTTP said, which would let users read from the server's network.
func Explain(err error) string {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Error()
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "proxyconnect" {
		return "the proxy cannot be reached"
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("the name %.100q does not resolve", failure.Name)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its certificate has expired, is for another name, or comes from an authority that Headland's host does not trust"
	}
	if refusal, ok := errors.AsType[*errs.Error](err); ok {
		return refusal.Error()
	}
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	failure, ok := errors.AsType[net.Error](err)
	switch {
	case ok && failure.Timeout(), errors.Is(err, context.DeadlineExceeded):
		return "it did not answer in time"
	case notTLS, errors.Is(err, http.ErrSchemeMismatch):
		return "it does not speak TLS on that port"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the connection was refused"
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH):
		return "there is no route to it"
	default:
		return "the connection ended without a valid answer"
	}
}
