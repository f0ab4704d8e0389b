// Package buildinfo says which Headland this is.
package buildinfo

import "runtime/debug"

// release is set by the linker, in the archives that `make dist` builds.
var release string

// Version returns the release, or else what the Go toolchain stamped into the binary.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
