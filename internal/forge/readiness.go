package forge

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// What keeps a request from being merged, in the same words for every forge.
const (
	isDraft     = "it is a draft"
	conflicts   = "it conflicts with its base branch"
	isBehind    = "it is behind its base branch"
	undecided   = "the forge is still working out whether it can be merged"
	needsReview = "it lacks approvals that its base branch requires"
	unresolved  = "it has unresolved threads"
	ruledOut    = "a rule of its base branch forbids merging it"
)

func notPassed(check string) string {
	return fmt.Sprintf("the check %q has not passed", shorten(check, 100))
}

// own reports whether a check is Headland's. Those never count against a
// request: one that waits for an apply would otherwise forbid that apply.
func own(check string) bool { return strings.HasPrefix(strings.ToLower(check), "headland") }

// outOfDate says why there is nothing to judge at head, if that is so.
func outOfDate(r Request, head string) string {
	switch {
	case r.State != Open:
		return "it is " + string(r.State)
	case r.Head != head:
		return fmt.Sprintf("its head is now %.8s", r.Head)
	default:
		return ""
	}
}

// A verdict is where one reviewer stands.
type verdict struct {
	by               User
	approves, blocks bool
}

// opinion is what the reviews that count add up to.
type opinion struct {
	approvers []User
	objector  string
}

// weigh counts the last verdict of each person, other than the author, who may
// write. Where anyone can review, a stranger must neither approve nor obstruct.
func weigh(ctx context.Context, f Forge, repository string, author User, oldestFirst []verdict) (o opinion, err error) {
	heard := map[int64]bool{author.ID: true}
	for _, v := range slices.Backward(oldestFirst) {
		if heard[v.by.ID] {
			continue
		}
		heard[v.by.ID] = true
		if !v.approves && !v.blocks {
			continue
		}
		switch writes, err := f.CanWrite(ctx, repository, v.by); {
		case err != nil:
			return opinion{}, err
		case writes && v.blocks:
			o.objector = v.by.Login
		case writes:
			o.approvers = append(o.approvers, v.by)
		}
	}
	return o, nil
}

// readiness joins the opinion to whatever obstacle there is to merging.
func (o opinion) readiness(obstacle string) Readiness {
	var lacks []string
	switch {
	case o.objector != "":
		lacks = append(lacks, o.objector+" asks for changes")
	case len(o.approvers) == 0:
		lacks = append(lacks, "nobody else with write access has approved it")
	}
	approved := len(lacks) == 0
	if obstacle != "" {
		lacks = append(lacks, obstacle)
	}
	return Readiness{Approved: approved, Mergeable: obstacle == "", Why: strings.Join(lacks, ", and ")}
}
