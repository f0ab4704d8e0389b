// Package id makes identifiers and secret tokens.
package id

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Clients match HCP Terraform's identifiers with this alphabet and length.
const (
	alphabet = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
	length   = 16
)

// New returns a random identifier such as "ws-4j8p6jX1w33MiDC7".
func New(prefix string) string {
	var random [length]byte
	rand.Read(random[:])
	return format(prefix, random[:])
}

// Derive returns an identifier that is always the same for the same parts.
func Derive(prefix string, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return format(prefix, sum[:length])
}

// Rename swaps the prefix of an identifier, for things that exist one to one.
func Rename(id, prefix string) string {
	_, suffix, _ := strings.Cut(id, "-")
	return prefix + "-" + suffix
}

func format(prefix string, seed []byte) string {
	suffix := make([]byte, len(seed))
	for i, b := range seed {
		suffix[i] = alphabet[int(b)%len(alphabet)]
	}
	return prefix + "-" + string(suffix)
}

// NewSecret returns a token of 130 random bits. The prefix says what it is for.
func NewSecret(prefix string) string {
	return prefix + rand.Text()
}

// Hash returns the form in which a token is stored.
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
