package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/tracker"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/sleep"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func rolloutRoutes() map[string]handler {
	return routesOf("/app/{org}/rollouts",
		page{path: "", show: showRollouts},
		page{"/new", showNewRollout, map[string]deed{"": startRollout}},
		page{"/{id}", showRollout, map[string]deed{"resume": resumeRollout}},
		page{path: "/{id}/events", show: streamRollout},
	)
}

// followedRepository is one that the caller sees a workspace follow.
type followedRepository struct {
	id, identifier, url string
	// plannable means that the caller may plan in one of those workspaces.
	plannable bool
}

func (v *visit) followedRepositories() ([]followedRepository, error) {
	workspaces, err := items(v.Workspaces.List(v.ctx, v.caller, v.org.Name, workspace.Filter{Linked: true}, everything))
	var all []followedRepository
	for _, w := range workspaces {
		i := slices.IndexFunc(all, func(r followedRepository) bool { return r.id == string(w.RepositoryID) })
		if i < 0 {
			i, all = len(all), append(all, followedRepository{id: string(w.RepositoryID), identifier: w.Repository, url: w.RepositoryURL})
		}
		all[i].plannable = all[i].plannable || v.caller.Can(access.QueuePlan, w.Scope())
	}
	slices.SortFunc(all, func(a, b followedRepository) int { return cmp.Compare(a.identifier, b.identifier) })
	return all, err
}

func plannable(all []followedRepository) []followedRepository {
	return slices.DeleteFunc(slices.Clone(all), func(r followedRepository) bool { return !r.plannable })
}

// repositoryOptions tells apart those that two connections know by one name.
func repositoryOptions(all []followedRepository) []ui.Option {
	return options(all, func(r *followedRepository) ui.Option {
		if slices.ContainsFunc(all, func(other followedRepository) bool { return other.identifier == r.identifier && other.id != r.id }) {
			return ui.Option{Value: r.id, Label: fmt.Sprintf("%s (%s)", r.identifier, cmp.Or(r.url, r.id))}
		}
		return ui.Option{Value: r.id, Label: r.identifier}
	})
}

func identifierOptions(all []followedRepository) []ui.Option {
	return slices.Compact(options(all, func(r *followedRepository) ui.Option { return ui.Option{Value: r.identifier, Label: r.identifier} }))
}

func showRollouts(v *visit) error {
	filter := rollout.Filter{
		Repository: v.query.Get("repository"), Commit: strings.TrimSpace(v.query.Get("q")),
		Kind: rollout.Kind(v.query.Get("kind")), Status: rollout.Status(v.query.Get("status")),
	}
	list, err := v.Rollouts.List(v.ctx, v.caller, v.org.Name, filter, v.page())
	if err != nil {
		return err
	}
	var repositories []followedRepository
	// A script takes only the list out of the page.
	if !v.background() {
		if repositories, err = v.followedRepositories(); err != nil {
			return err
		}
	}
	return v.show(rolloutsPage(v, list, repositories))
}

func showNewRollout(v *visit) error {
	repositories, err := v.followedRepositories()
	if err != nil {
		return err
	}
	return v.show(newRolloutPage(v, plannable(repositories)))
}

// startRollout passes over the fields that were out of view.
func startRollout(v *visit) (result, error) {
	order := settings[tracker.Order](v)
	order.Workspaces, order.Tags, order.AllowCommit = v.commaList("workspace-names"), v.commaList("tags"), strings.TrimSpace(order.AllowCommit)
	if order.Kind == rollout.Apply {
		order.Request, order.AllowCommit = 0, ""
	} else {
		order.AutoApply = false
	}
	// Whatever is typed here, the whole repository must not be planned in its place.
	if order.Request <= 0 && order.Kind == rollout.Plan && strings.TrimSpace(v.field("merge-request")) != "" {
		return result{}, errs.Field("merge-request", "must be a number, such as 27")
	}
	r, err := v.Tracker.Start(v.ctx, v.caller, v.org.Name, order)
	if err != nil {
		return result{}, err
	}
	return result{to: r.Path()}, nil
}

func (v *visit) commaList(name string) (list []string) {
	for item := range strings.SplitSeq(v.field(name), ",") {
		if item = strings.TrimSpace(item); item != "" {
			list = append(list, item)
		}
	}
	return list
}

func (v *visit) findOwnRollout() (rollout.View, error) {
	r, err := v.Rollouts.Get(v.ctx, v.caller, v.id())
	if err != nil {
		return r, err
	}
	return r, v.belongs("rollout", r.OrganizationID)
}

func showRollout(v *visit) error {
	r, err := v.findOwnRollout()
	if err != nil {
		return err
	}
	return v.show(rolloutPage(v, r))
}

func resumeRollout(v *visit) (result, error) {
	r, err := v.findOwnRollout()
	if err != nil {
		return result{}, err
	}
	_, err = v.Rollouts.Resume(v.ctx, v.caller, r.ID)
	return result{to: r.Path()}, err
}

// streamRollout is streamRun for a rollout, whose page is always read again whole.
func streamRollout(v *visit) error {
	if _, err := v.findOwnRollout(); err != nil {
		return err
	}
	if v.beginStream(); http.NewResponseController(v.w).Flush() != nil {
		return nil
	}
	// The page has only just been read, and many steps can move at once.
	_ = sleep.For(v.ctx, livePause) // Watch looks at the context
	// Whatever goes wrong, the next request is told of it.
	known := v.query.Get("since")
	if r, err := v.Rollouts.Watch(v.ctx, v.caller, v.id(), known); err == nil && r.Revision() != known {
		fmt.Fprint(v.w, "data: stage\n\n")
	}
	return nil
}
