#!/bin/sh
# Fails if go.mod, go.sum or a generated file is out of date. Uncommitted work
# does not count: only what the generators themselves change.
set -eu
cd "$(dirname "$0")/.."

snapshot() {
	git diff HEAD
	git ls-files --others --exclude-standard | git hash-object --stdin-paths
}

if ! go mod tidy -diff; then
	echo "go.mod or go.sum is out of date: run \`go mod tidy\`." >&2
	exit 1
fi

before=$(snapshot)
go generate ./...
if [ "$(snapshot)" != "$before" ]; then
	git status --short >&2
	echo "Generated files were out of date: commit what \`go generate ./...\` has just changed." >&2
	exit 1
fi
