package opa

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/headland-iac/headland/internal/policyset"
)

const maxFaults = 5

// withheld are the built-in functions that reach outside the process.
var withheld = []string{"http.send", "net.lookup_ip_addr", "opa.runtime"}

func capabilities(version ast.RegoVersion) *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion(ast.CapabilitiesRegoVersion(version))
	c.Builtins = slices.DeleteFunc(slices.Clone(c.Builtins), func(b *ast.Builtin) bool { return slices.Contains(withheld, b.Name) })
	c.AllowNet = []string{}
	return c
}

// prepare returns a query for each policy, or what is wrong with the bundle.
func prepare(ctx context.Context, b policyset.Bundle) (queries []rego.PreparedEvalQuery, faults []string) {
	older, newer := capabilities(ast.RegoV0), capabilities(ast.RegoV1)
	modules, data := map[string]*ast.Module{}, map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		var err error
		if policyset.IsRego(name) {
			modules[name], err = parse(name, b.Files[name], older, newer)
		} else {
			err = addData(data, name, b.Files[name])
		}
		faults = append(faults, describe(name, err)...)
	}
	if len(faults) > 0 {
		return nil, faults[:min(len(faults), maxFaults)]
	}
	store := inmem.NewFromObject(data)
	reading := storage.NewTransactionOrDie(ctx, store)
	compiler := ast.NewCompiler().WithCapabilities(older).SetErrorLimit(maxFaults).WithPathConflictsCheck(storage.NonEmpty(ctx, store, reading))
	compiler.Compile(modules)
	if store.Abort(ctx, reading); compiler.Failed() {
		return nil, describe("the policy set", compiler.Errors)
	}
	for _, p := range b.Policies {
		query, err := rego.New(rego.Query(p.Query), rego.Compiler(compiler), rego.Store(store), rego.Capabilities(newer)).PrepareForEval(ctx)
		if err != nil {
			return nil, describe(fmt.Sprintf("the query of %q", p.Name), err)
		}
		queries = append(queries, query)
	}
	return queries, nil
}

// parse takes the syntax of OPA 1.0, or else that of earlier versions. If neither
// fits, it reports the errors of the one that has them later in the file.
func parse(name, source string, older, newer *ast.Capabilities) (*ast.Module, error) {
	module, newErr := ast.ParseModuleWithOpts(name, source, ast.ParserOptions{RegoVersion: ast.RegoV1, Capabilities: newer, ProcessAnnotation: true})
	old, oldErr := ast.ParseModuleWithOpts(name, source, ast.ParserOptions{RegoVersion: ast.RegoV0, Capabilities: older})
	switch {
	case newErr == nil && oldErr == nil:
		// It may predate 1.0, whose compiler refuses such functions as re_match.
		module.SetRegoVersionSpan(old.RegoVersionSpan())
		return module, nil
	case newErr == nil:
		return module, nil
	case oldErr == nil || firstLine(oldErr) > firstLine(newErr):
		return old, oldErr
	default:
		return nil, newErr
	}
}

func firstLine(err error) int {
	if list, _ := errors.AsType[ast.Errors](err); len(list) > 0 && list[0].Location != nil {
		return list[0].Location.Row
	}
	return 0
}

// addData puts a file's values at the path of its directory, as OPA's bundles do.
func addData(data map[string]any, name, content string) error {
	var value any
	if err := util.Unmarshal([]byte(content), &value); err != nil {
		return err
	}
	if value == nil { // the rules that read it would be undefined, and so pass
		return errors.New("it is empty")
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		value = map[string]any{path.Base(dir): value}
	}
	object, ok := value.(map[string]any)
	if !ok {
		return errors.New("at the top of a set, it must hold an object")
	}
	return merge(data, object, "data")
}

func merge(into, from map[string]any, at string) error {
	for key, value := range from {
		present, taken := into[key]
		if !taken {
			into[key] = value
			continue
		}
		a, _ := present.(map[string]any)
		b, _ := value.(map[string]any)
		if a == nil || b == nil {
			return fmt.Errorf("another file sets %s.%s too", at, key)
		}
		if err := merge(a, b, at+"."+key); err != nil {
			return err
		}
	}
	return nil
}

// describe words each of OPA's errors with its file and line, or else with subject.
func describe(subject string, err error) (faults []string) {
	if err == nil {
		return nil
	}
	list, ok := errors.AsType[ast.Errors](err)
	if !ok {
		return []string{clip(subject + ": " + err.Error())}
	}
	for _, e := range list[:min(len(list), maxFaults)] {
		place, message := subject, e.Message
		if e.Location != nil && e.Location.File != "" {
			place = fmt.Sprintf("%s:%d", e.Location.File, e.Location.Row)
		}
		if name, ok := strings.CutPrefix(message, "undefined function "); ok && slices.Contains(withheld, name) {
			message = name + " is not available: policies have no network and no environment"
		}
		faults = append(faults, clip(place+": "+message))
	}
	return faults
}
