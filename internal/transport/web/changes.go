package web

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
	"github.com/headland-iac/headland/internal/valuediff"
)

const (
	// A plan comes in parts of so many rows, fewer if they come open.
	closedPart, openPart = 100, 20
	// fewChanges is how many are shown open unasked.
	fewChanges = 12
	// rootModule stands for the root in a filter, where nothing means any.
	rootModule = "root"
)

// changeList is one part of a list of entries.
type changeList struct {
	entries []planjson.Entry
	// diffs holds those of the entries that are open.
	diffs map[int]valuediff.Node
	// more is the URL of the next part, of which rest are left.
	more  string
	rest  int
	drift bool
}

type changes struct {
	resources, drift, outputs changeList
}

func (v *visit) changes(r runView) (c changes, err error) {
	if c.resources, err = v.changeList(r, "resources"); err != nil {
		return c, err
	}
	if c.drift, err = v.changeList(r, "drift"); err != nil {
		return c, err
	}
	c.outputs, err = v.changeList(r, "outputs")
	return c, err
}

func (v *visit) changeList(r runView, name string) (list changeList, err error) {
	all, open := r.plan.Outputs, true
	switch name {
	case "resources":
		if all, err = v.filterChanges(r.plan); err != nil {
			return list, err
		}
		open = len(all) <= fewChanges || v.query.Get("open") != ""
	case "drift":
		all, list.drift = r.plan.Drift, true
		open = len(all) <= fewChanges && len(r.plan.Resources) == 0
	}
	size := closedPart
	if open {
		size = openPart
	}
	from, _ := strconv.Atoi(v.query.Get("from"))
	from = min(max(from, 0), len(all))
	list.entries = all[from:min(from+size, len(all))]
	if list.rest = len(all) - from - len(list.entries); list.rest > 0 {
		list.more = v.withQuery(r.url+"/lists/"+name, "from", strconv.Itoa(from+size))
	}
	if open {
		list.diffs, err = r.plan.Diffs(v.ctx, list.entries)
	}
	return list, err
}

func (v *visit) filterChanges(plan *run.Review) ([]planjson.Entry, error) {
	effect, module := planjson.Effect(v.query.Get("action")), v.query.Get("module")
	found, err := plan.Search(v.ctx, strings.TrimSpace(v.query.Get("q")))
	return slices.DeleteFunc(found, func(e planjson.Entry) bool {
		within := module == "" || module == rootModule && e.Module == "" || strings.HasPrefix(e.Module+".", module+".")
		return !within || effect != "" && !e.Has(effect)
	}), err
}

func moduleOptions(all []planjson.Entry) []ui.Option {
	modules := map[string]bool{}
	for _, e := range all {
		modules[e.Module] = true
	}
	listed := ui.Options(slices.Sorted(maps.Keys(modules))...)
	if modules[""] {
		listed[0] = ui.Option{Value: rootModule, Label: "The root module"}
	}
	return orAny("Any", listed)
}

// plannedRun is runView for a part of a page, which needs only the plan.
func (v *visit) plannedRun() (r runView, err error) {
	if r.Run, err = v.findOwnRun(); err != nil {
		return r, err
	}
	r.url = v.runURL(r.Workspace, r.ID)
	if r.plan, err = v.Runs.Review(v.ctx, v.caller, r.ID); r.plan == nil {
		return r, errs.First(err, errs.New(errs.NotFound, "run %s is %s, and has no plan", r.ID, r.Status))
	}
	return r, nil
}

func showMoreChanges(v *visit) error {
	r, err := v.plannedRun()
	if err != nil {
		return err
	}
	list, err := v.changeList(r, v.path("list"))
	if err != nil {
		return err
	}
	return v.showPart(r, changeRows(r, list))
}

func showChange(v *visit) error {
	r, err := v.plannedRun()
	if err != nil {
		return err
	}
	index, err := strconv.Atoi(v.path("index"))
	entry, found := r.plan.Entry(index)
	if err != nil || !found {
		return errs.Missing("change", v.path("index"))
	}
	diffs, err := r.plan.Diffs(v.ctx, []planjson.Entry{entry})
	if err != nil {
		return err
	}
	return v.showPart(r, ui.Diff(diffs[index]))
}
