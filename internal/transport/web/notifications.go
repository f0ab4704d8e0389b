package web

import (
	"net/url"

	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func (v *visit) notificationsURL(parts ...string) string {
	return join(v.wsURL("settings", "notifications"), parts)
}

func showNotifications(v *visit) error {
	list, err := v.Notifications.List(v.ctx, v.caller, v.ws.ID)
	if err != nil {
		return err
	}
	members, err := items(v.Teams.Memberships(v.ctx, v.caller, v.org.Name, team.MembershipFilter{Status: team.Active}, everything))
	if err != nil {
		return err
	}
	return v.show(notificationsPage(v, list, options(members, func(m *team.Membership) ui.Option { return ui.Option{Value: m.UserID, Label: m.Username} })))
}

// notificationSettings leaves out the fields that are hidden for the destination.
func (v *visit) notificationSettings(now *notify.Configuration) notify.Settings {
	s := settings[notify.Settings](v)
	s.URL, s.Token, s.Triggers = keepIfBlank(s.URL), keepIfBlank(s.Token), rechosen(v, "triggers", now.Triggers.V)
	if v.checked("drop-token") {
		s.Token = new("")
	}
	destination := notify.Destination(v.field("destination-type"))
	if destination == notify.Email {
		s.URL, s.Addresses, s.UserIDs = nil, ifEdited(v, "email-addresses", v.lines("email-addresses")), rechosen(v, "users", now.UserIDs)
	}
	if destination != notify.Generic {
		s.Token = nil
	}
	return s
}

func createNotification(v *visit) (result, error) {
	_, err := v.Notifications.Create(v.ctx, v.caller, v.ws.ID, v.notificationSettings(&notify.Configuration{}))
	return result{to: v.notificationsURL(), notice: "The notification is added."}, err
}

func updateNotification(v *visit) (result, error) {
	now, err := v.Notifications.Get(v.ctx, v.caller, v.id())
	if err == nil {
		_, err = v.Notifications.Update(v.ctx, v.caller, v.id(), v.notificationSettings(now))
	}
	return result{to: v.notificationsURL(), notice: "The notification is saved."}, err
}

func verifyNotification(v *visit) (result, error) {
	_, err := v.Notifications.Verify(v.ctx, v.caller, v.id())
	return result{to: v.notificationsURL(), notice: "The test message arrived."}, err
}

func deleteNotification(v *visit) (result, error) {
	return result{to: v.notificationsURL(), notice: "The notification is deleted."}, v.Notifications.Delete(v.ctx, v.caller, v.id())
}

// receiverHost is all of a webhook's URL that is shown: the rest is often its secret.
func receiverHost(c *notify.Configuration) string {
	parsed, err := url.Parse(c.URL())
	if err != nil {
		return ""
	}
	return parsed.Host
}
