#!/bin/sh
# Prints the licences and notices of all that is linked into the packages named,
# for the platform in GOOS and GOARCH. It fails if a module has none.
set -eu
cd "$(dirname "$0")/.."

heading() { printf '\n%s\n%s\n\n' "================================================================" "$1"; }

echo "Headland contains the software below. Each module is used unmodified, and its source"
echo "is at the path and version given: \`go mod download PATH@VERSION\` fetches it."

heading "Go $(go env GOVERSION): the runtime and the standard library"
root=$(go env GOROOT)
cat "$root/LICENSE" 2>/dev/null || cat "$root/../LICENSE"

heading "htmx, in the web interface"
echo "Under the Zero-Clause BSD licence, which asks for no notice."

modules=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' "$@")
echo "$modules" | sort -u | while read -r module dir; do
	files=$(find "$dir" -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -name PATENTS \) ! -name '*.go' ! -path '*/testdata/*' | sort)
	if [ -z "$files" ]; then
		echo "$module has no licence file, so it cannot be shipped." >&2
		exit 1
	fi
	echo "$files" | while read -r file; do
		heading "$module: ${file#"$dir"/}"
		cat "$file"
	done
done
