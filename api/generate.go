// Package api holds the types of the operator's custom resources.
package api

//go:generate go tool -modfile=../tools/go.mod controller-gen object crd paths=./... output:crd:dir=../deploy/helm/headland/crds
