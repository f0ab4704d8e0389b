package explain

import (
	"fmt"
	"slices"
	"strings"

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

// forcedBy returns, by resource, the arguments that force a replacement. With a plan, it has only resources that the plan makes.
func (s survey) forcedBy() map[string][][]string {
	forced := map[string][][]string{}
	if s.plan == nil {
		for _, o := range s.all() {
			forced[o.address()] = triggersOf(o.kind())
		}
		return forced
	}
	for _, address := range s.plan.Created {
		forced[statefile.WithoutKeys(address)] = triggersOf(resourceType(address))
	}
	for _, r := range s.plan.Replaced {
		forced[statefile.WithoutKeys(r.Address)] = append(triggersOf(resourceType(r.Address)), r.Forcing...)
	}
	return forced
}

func timestampReplacements(s survey) (findings []finding) {
	forced := s.forcedBy()
	for _, o := range s.all() {
		for _, path := range forced[o.address()] {
			if len(path) == 0 || ignores(o, path[0]) {
				continue
			}
			if call := o.module.trace(o.setting, path...).timestamp; call != nil {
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
