package cli

import (
	"os"
	"slices"
	"strings"
	"unsafe"
)

var secretFlags = []string{
	"token", "admin-token", "agent-token", "api-token", "source-token", "database-url", "to-database-url", "smtp-url", "oidc-client-secret",
}

// takeArguments returns a copy of the command line, and blanks the secrets in
// the original. Every process on the host can read that, runs included.
func takeArguments() []string {
	args := make([]string, len(os.Args))
	for i, arg := range os.Args {
		args[i] = strings.Clone(arg)
	}
	for i, arg := range args {
		name, value, inline := strings.Cut(arg, "=")
		switch {
		case !strings.HasPrefix(name, "-") || !slices.Contains(secretFlags, strings.TrimLeft(name, "-")):
		case inline:
			blank(os.Args[i][len(arg)-len(value):])
		case i+1 < len(args):
			blank(os.Args[i+1])
		}
	}
	return args
}

// blank overwrites a part of os.Args. On Unix those strings are not copies, but
// the very memory that the kernel shows.
func blank(text string) {
	bytes := unsafe.Slice(unsafe.StringData(text), len(text))
	for i := range bytes {
		bytes[i] = '*'
	}
}
