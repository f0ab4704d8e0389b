package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/headland-iac/headland/internal/statefile"
)

// triggersOf returns the arguments that are known, without a plan, to force a resource's replacement.
func triggersOf(kind string) [][]string {
	switch {
	case kind == "terraform_data":
		return [][]string{{"triggers_replace"}}
	case kind == "null_resource", kind == "time_static", kind == "time_sleep":
		return [][]string{{"triggers"}}
	case kind == "local_file", kind == "local_sensitive_file":
		return [][]string{{"content"}, {"filename"}}
	case strings.HasPrefix(kind, "random_"):
		return [][]string{{"keepers"}}
	}
	return nil
}

// forcedBy returns a function that gives the arguments that force a resource's replacement. With a plan, only resources that it makes have any.
func (s survey) forcedBy() func(object) [][]string {
	if s.plan == nil {
		return func(o object) [][]string {
			if triggers := triggersOf(o.kind()); triggers != nil && !o.isOptional() {
				return triggers
			}
			return nil
		}
	}
	forced := map[string][][]string{}
	for _, address := range s.plan.Created {
		forced[statefile.WithoutKeys(address)] = triggersOf(resourceType(address))
	}
	for _, r := range s.plan.Replaced {
		forced[statefile.WithoutKeys(r.Address)] = append(triggersOf(resourceType(r.Address)), r.Forcing...)
	}
	return func(o object) [][]string { return forced[o.address()] }
}

// isOptional reports whether a condition decides if there is a resource at all, on it or on a call of its module.
func (o object) isOptional() bool {
	switches := func(s *setting) bool {
		return s.get("lifecycle", "enabled") != nil || slices.ContainsFunc([]*setting{s.get("count"), s.get("for_each")}, func(repeat *setting) bool {
			if repeat == nil {
				return false
			}
			_, conditional := repeat.value.(*hclsyntax.ConditionalExpr)
			return conditional || repeat.literal() == "0"
		})
	}
	optional := switches(o.setting)
	for m := o.module; m != nil && !optional; m = m.parent {
		optional = switches(m.call)
	}
	return optional
}

func timestampReplacements(s survey) (findings []finding) {
	forced := s.forcedBy()
	for _, o := range s.all() {
		for _, path := range forced(o) {
			if len(path) == 0 || ignores(o, path[0]) {
				continue
			}
			if call := o.module.timestampIn(o.setting, path); call != nil {
				findings = append(findings, s.at(finding{
					Cause: fmt.Sprintf("%s is replaced in every run, because its argument %s comes from timestamp(). No plan will ever be empty.", o.address(), strings.Join(path, ".")),
					Fix:   "Use a value that changes only when the resource should, such as a hash of its inputs or a time_static resource. Or add the argument to ignore_changes.",
				}, o, &setting{place: *call}))
				break
			}
		}
	}
	return findings
}

// ignores reports whether ignore_changes covers an argument, or any part of it.
func ignores(resource object, argument string) bool {
	ignored := resource.get("lifecycle", "ignore_changes")
	return ignored.keyword() == "all" || slices.ContainsFunc(ignored.members(), func(s *setting) bool {
		name := s.keyword()
		return name[:strings.IndexAny(name+".", ".[")] == argument
	})
}
