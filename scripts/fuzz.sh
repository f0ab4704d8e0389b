#!/bin/sh
# Runs each fuzz target in turn, for FUZZTIME (30s). Go runs only one at once.
set -eu
cd "$(dirname "$0")/.."

git grep -E --only-matching '^func Fuzz[A-Za-z]+' -- '*_test.go' | while IFS=: read -r file declaration; do
	target=${declaration#func }
	echo "$target in $(dirname "$file")"
	# By default, shrinking one new input may take a minute, and so the whole turn.
	go test -run='^$' -fuzz="^$target\$" -fuzztime="${FUZZTIME:-30s}" -fuzzminimizetime=20x "./$(dirname "$file")"
done
