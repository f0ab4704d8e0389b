// Package buildinfo says which Headland this is.
package buildinfo

import "runtime/debug"

// Version returns the version that the Go toolchain stamped into the binary.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
