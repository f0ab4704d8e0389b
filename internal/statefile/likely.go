package statefile

import (
	"strings"

	"github.com/headland-iac/headland/internal/platform/lazyre"
)

var (
	secretName = lazyre.New(`(?i)pass(word|wd|phrase)|secret|token|credential|sensitive|plaintext|bcrypt|authorization|` +
		`connection.?string|kube.?(admin.?)?config|(private|api|access|auth|primary|secondary|master|shared|account|client|signing|license).?key`)
	// aboutSecret matches the names of what only describes a secret.
	aboutSecret = lazyre.New(`(?i)[_-](arn|name|type|version|length|ttl)$`)
	secretType  = lazyre.New(`password|secret|sensitive|token|_key$|^random_bytes$|_ssm_parameter$`)
)

// SecretName reports whether an attribute's name suggests that it is a secret.
func SecretName(name string) bool {
	return secretName.MatchString(name) && !aboutSecret.MatchString(name)
}

// SecretText reports whether a string holds a private key.
func SecretText(text string) bool { return strings.Contains(text, "PRIVATE KEY-----") }

// likelyPaths marks the payload of a type that is named for keeping secrets.
func likelyPaths(resourceType string) *paths {
	if !secretType.MatchString(resourceType) {
		return nil
	}
	p := &paths{}
	for name := range strings.FieldsSeq("result value key data data_json binary_data content content_base64 base64 hex") {
		p.step(name).here = true
	}
	return p
}
