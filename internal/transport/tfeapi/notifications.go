package tfeapi

import (
	"net/http"
	"strconv"

	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// deliveryResponse has its status and its success as strings, as go-tfe needs them.
type deliveryResponse struct {
	URL        string         `json:"url"`
	Code       string         `json:"code"`
	Body       string         `json:"body"`
	Successful bool           `json:"successful,string"`
	SentAt     db.Time        `json:"sent-at"`
	Trigger    notify.Trigger `json:"trigger"`
	RunID      *string        `json:"run-id"`
	Attempt    int            `json:"attempt"`
}

type pendingDelivery struct {
	Trigger       notify.Trigger `json:"trigger"`
	RunID         string         `json:"run-id"`
	QueuedAt      db.Time        `json:"queued-at"`
	Attempts      int            `json:"attempts"`
	LastError     *string        `json:"last-error"`
	NextAttemptAt db.Time        `json:"next-attempt-at"`
}

func renderNotification(n *notify.Configuration) jsonapi.Resource {
	responses, pending := make([]deliveryResponse, len(n.History)), make([]pendingDelivery, len(n.Pending))
	for i, a := range n.History {
		responses[i] = deliveryResponse{a.Origin, strconv.Itoa(a.Code), a.Detail, a.Successful, a.SentAt, a.Trigger, orNull(a.RunID), a.Number}
	}
	for i, p := range n.Pending {
		pending[i] = pendingDelivery{p.Trigger, p.RunID, p.QueuedAt, p.Attempts, orNull(p.LastError), p.NextAttemptAt}
	}
	return jsonapi.New("notification-configurations", n.ID, struct {
		Name        string             `json:"name"`
		Destination notify.Destination `json:"destination-type"`
		Enabled     bool               `json:"enabled"`
		Triggers    []notify.Trigger   `json:"triggers"`
		URL         *string            `json:"url"`
		Token       *string            `json:"token"`
		HasToken    bool               `json:"has-token"`
		Addresses   []string           `json:"email-addresses"`
		Responses   []deliveryResponse `json:"delivery-responses"`
		Pending     []pendingDelivery  `json:"pending-deliveries"`
		CreatedAt   db.Time            `json:"created-at"`
		UpdatedAt   db.Time            `json:"updated-at"`
	}{
		n.Name, n.Destination, n.Enabled, n.Triggers.V, orNull(n.URL()), nil, n.Signed(), n.Addresses.V, responses, pending, n.CreatedAt, n.UpdatedAt,
	}, jsonapi.Relationships{"subscribable": jsonapi.ToOne("workspaces", n.WorkspaceID), "users": jsonapi.ToMany("users", n.UserIDs)})
}

// readNotification takes absent users to mean none, as HCP Terraform does:
// go-tfe has no other way to send an empty list. subscribable repeats the path.
func readNotification(c *call) (notify.Settings, error) {
	settings, relations, err := jsonapi.Read[notify.Settings](c.body(), "users", "subscribable")
	settings.UserIDs = new(jsonapi.IDs(relations["users"]))
	return settings, err
}

// listNotifications has no pagination unless a page is asked for, as in HCP Terraform.
func (a *API) listNotifications(c *call) error {
	all, err := a.Notifications.List(c.ctx, c.caller, c.id())
	if err != nil || c.query.Has("page[number]") || c.query.Has("page[size]") {
		return answerAll(c, renderNotification)(all, err)
	}
	return jsonapi.Write(c.w, http.StatusOK, struct {
		Data []jsonapi.Resource `json:"data"`
	}{jsonapi.Map(all, renderNotification)})
}

func (a *API) createNotification(c *call) error {
	settings, err := readNotification(c)
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderNotification)(a.Notifications.Create(c.ctx, c.caller, c.id(), settings))
}

func (a *API) getNotification(c *call) error {
	return answer(c, http.StatusOK, renderNotification)(a.Notifications.Get(c.ctx, c.caller, c.id()))
}

func (a *API) updateNotification(c *call) error {
	settings, err := readNotification(c)
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderNotification)(a.Notifications.Update(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deleteNotification(c *call) error {
	return c.done(http.StatusNoContent, a.Notifications.Delete(c.ctx, c.caller, c.id()))
}

func (a *API) verifyNotification(c *call) error {
	return answer(c, http.StatusOK, renderNotification)(a.Notifications.Verify(c.ctx, c.caller, c.id()))
}
