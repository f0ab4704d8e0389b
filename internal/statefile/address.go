package statefile

import "regexp"

// instanceKey matches the key of a module's or a resource's instance in an address.
var instanceKey = regexp.MustCompile(`\[(?:"(?:[^"\\]|\\.)*"|\d+)\]`)

// WithoutKeys returns the address that all instances share.
func WithoutKeys(address string) string { return instanceKey.ReplaceAllString(address, "") }

// MaskKeys passes an address's keys, quotes included, through mask. Only they can be made from a secret.
func MaskKeys(address string, mask func(string) string) string {
	return instanceKey.ReplaceAllStringFunc(address, func(key string) string { return "[" + mask(key[1:len(key)-1]) + "]" })
}
