package web

import (
	"strconv"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/valuediff"
)

const (
	// departurePart is how many departures come at a time.
	departurePart = 25
	// fewDepartures is how many are shown open unasked.
	fewDepartures = 3
)

// departureList is one part of a plan's difference from the reviewed one.
type departureList struct {
	*run.Difference
	from, to int
	// then and now hold the diffs of the two plans, if the part is open.
	open      bool
	then, now map[int]valuediff.Node
}

func (l *departureList) part() []planjson.Departure { return l.Departures[l.from:l.to] }

// departures returns a part of a run's difference, or nil if it has none.
func (v *visit) departures(r *run.Run, from, count int) (*departureList, error) {
	if r.Comparison != run.Departs {
		return nil, nil
	}
	difference, err := v.Runs.Difference(v.ctx, v.caller, r.ID)
	if difference == nil {
		return nil, err
	}
	all := len(difference.Departures)
	from = min(max(from, 0), all)
	list := &departureList{Difference: difference, from: from, to: min(from+count, all)}
	if list.open = count == 1 || all <= fewDepartures && !r.Status.Final(); !list.open {
		return list, nil
	}
	var then, now []planjson.Entry
	for _, d := range list.part() {
		if d.Then != nil {
			then = append(then, *d.Then)
		}
		if d.Now != nil {
			now = append(now, *d.Now)
		}
	}
	if list.then, err = difference.Reviewed.Diffs(v.ctx, then); err != nil {
		return nil, err
	}
	list.now, err = difference.Plan.Diffs(v.ctx, now)
	return list, err
}

// departingRun is plannedRun with the departures from a place on.
func (v *visit) departingRun(place string, count int) (r runView, err error) {
	if r, err = v.plannedRun(); err != nil {
		return r, err
	}
	from, err := strconv.Atoi(place)
	if err != nil {
		return r, errs.Missing("departure", place)
	}
	if r.departures, err = v.departures(r.Run, from, count); r.departures == nil || r.departures.from != from || len(r.departures.part()) == 0 {
		return r, errs.First(err, errs.Missing("departure", place))
	}
	return r, nil
}

func showMoreDepartures(v *visit) error {
	r, err := v.departingRun(v.query.Get("from"), departurePart)
	if err != nil {
		return err
	}
	return v.showPart(r, departureRows(r))
}

func showDeparture(v *visit) error {
	r, err := v.departingRun(v.path("index"), 1)
	if err != nil {
		return err
	}
	return v.showPart(r, departureSides(r.departures, r.departures.part()[0]))
}

// departureRemark says how a departure differs, beside the effect that it has now.
func departureRemark(d planjson.Departure) string {
	switch {
	case d.Then == nil:
		return "was not in the reviewed plan"
	case d.Now == nil:
		return "was reviewed as “" + effectLooks[d.Then.Effect].verb + "”, and is no longer planned"
	case d.Then.Effect != d.Now.Effect:
		return "was reviewed as “" + effectLooks[d.Then.Effect].verb + "”"
	default:
		return "has other values than were reviewed"
	}
}
