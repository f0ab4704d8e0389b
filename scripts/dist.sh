#!/bin/sh
# Builds an archive for each platform, with their checksums. VERSION, PLATFORMS
# and DIST, the directory, override the defaults.
set -eu
cd "$(dirname "$0")/.."

version=${VERSION:-$(git describe --tags --always --dirty 2>/dev/null || echo dev)}
dist=${DIST:-dist}

mkdir -p "$dist"
rm -rf "$dist"/headland_* "$dist/SHA256SUMS"
for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do (
	name=headland_${version}_${platform%/*}_${platform#*/}
	echo "Building $dist/$name.tar.gz"
	export CGO_ENABLED=0 GOOS="${platform%/*}" GOARCH="${platform#*/}"
	go build -trimpath -ldflags="-s -w -X $(go list -m)/internal/buildinfo.release=$version" -o "$dist/$name/" ./cmd/headland
	scripts/notices.sh ./cmd/headland >"$dist/$name/NOTICES"
	# What Git knows of, so that no state or cache of a local trial is shipped.
	git ls-files -z LICENSE README.md CONTRIBUTING.md docs deploy examples | tar -c --null -T - | tar -x -C "$dist/$name"
	tar -czf "$dist/$name.tar.gz" -C "$dist" "$name"
	rm -r "${dist:?}/$name"
); done

cd "$dist"
if command -v sha256sum >/dev/null; then
	sha256sum -- *.tar.gz
else
	shasum -a 256 -- *.tar.gz
fi >SHA256SUMS
