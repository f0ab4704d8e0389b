package probe

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/credential"
)

const aKeystone = "Keystone's API version 3"

// keystoneName is a user, project, domain or application credential in a login.
type keystoneName struct {
	credential.Named
	Domain   credential.Named `json:"domain,omitzero"`
	User     *keystoneName    `json:"user,omitempty"`
	Password string           `json:"password,omitempty"`
	Secret   string           `json:"secret,omitempty"`
}

type keystoneIdentity struct {
	Methods     []string      `json:"methods"`
	Password    *keystoneName `json:"password,omitempty"`
	Application *keystoneName `json:"application_credential,omitempty"`
}

type keystoneScope struct {
	Project *keystoneName    `json:"project,omitempty"`
	Domain  credential.Named `json:"domain,omitzero"`
}

type keystoneLogin struct {
	Auth struct {
		Identity keystoneIdentity `json:"identity"`
		Scope    keystoneScope    `json:"scope,omitzero"`
	} `json:"auth"`
}

type keystoneToken struct {
	Token struct {
		User, Project, Domain credential.Named
		Roles                 []credential.Named
		Catalog               []struct{ Endpoints []struct{ Region string } }
	}
}

// openStack logs in twice, without a scope and with one, since Keystone refuses
// a wrong password and a wrong project in the same words.
func (k *check) openStack(ctx context.Context, c *credential.OpenStack) {
	s := k.open(ctx, strings.TrimSuffix(strings.TrimRight(c.AuthURL, "/"), "/v3")+"/v3", tlsSettings{ca: c.CA, insecure: c.Insecure},
		target{caSetting: "cacert (OS_CACERT in an openrc file)", closedFix: "Keystone usually listens on port 5000."})
	if s == nil {
		return
	}
	var login keystoneLogin
	var token keystoneToken
	login.Auth.Identity = identity(c)
	a, err := s.post(ctx, "/auth/tokens", "", login)
	switch {
	case a.holds(&token) && token.Token.User.ID != "":
		k.record(passed("Keystone knows the credential as %s.", token.Token.User.Name))
	case c.ApplicationSecret != "" && (a.status == http.StatusUnauthorized || a.status == http.StatusNotFound):
		k.record(failed("Keystone refused the application credential with %s.", a).fix("It may have expired or been deleted: see `openstack application credential list`."))
		return
	case a.status == http.StatusUnauthorized:
		k.record(failed("Keystone refused the login of %s with %s.", label(c.User), a).fix("Check the password, the user's name and the user's domain."))
		return
	default:
		k.record(unexpected(aKeystone, a, err))
		return
	}

	if login.Auth.Scope = scope(c); login.Auth.Scope != (keystoneScope{}) {
		token = keystoneToken{}
		a, err := s.post(ctx, "/auth/tokens", "", login)
		if a.status == http.StatusUnauthorized {
			k.record(failed("The user has no role in %s, or there is none of that name.", scopeName(c.Project, c.Domain)).
				fix("Check the name and its domain, or grant a role with `openstack role add`."))
			return
		}
		if !a.holds(&token) {
			k.record(unexpected(aKeystone, a, err))
			return
		}
	}
	k.record(token.permission(c.Region))
}

func identity(c *credential.OpenStack) keystoneIdentity {
	user := within(c.User, cmp.Or(c.UserDomain, c.Domain, c.ProjectDomain))
	if c.ApplicationSecret == "" {
		user.Password = c.Password
		return keystoneIdentity{Methods: []string{"password"}, Password: &keystoneName{User: user}}
	}
	application := &keystoneName{Named: single(c.Application), Secret: c.ApplicationSecret}
	if c.Application.ID == "" {
		application.User = user
	}
	return keystoneIdentity{Methods: []string{"application_credential"}, Application: application}
}

func scope(c *credential.OpenStack) keystoneScope {
	switch {
	case c.ApplicationSecret != "": // it carries its own
		return keystoneScope{}
	case c.Project != credential.Named{}:
		return keystoneScope{Project: within(c.Project, cmp.Or(c.ProjectDomain, c.Domain, c.UserDomain))}
	}
	return keystoneScope{Domain: single(c.Domain)}
}

// within names a user or a project. Only a name needs its domain.
func within(n, domain credential.Named) *keystoneName {
	if n.ID != "" {
		return &keystoneName{Named: single(n)}
	}
	return &keystoneName{Named: n, Domain: cmp.Or(single(domain), credential.Named{ID: "default"})}
}

func single(n credential.Named) credential.Named {
	if n.ID != "" {
		n.Name = ""
	}
	return n
}

func label(n credential.Named) string { return cmp.Or(n.Name, n.ID) }

func scopeName(project, domain credential.Named) string {
	if label(project) != "" {
		return "the project " + label(project)
	}
	return "the domain " + label(domain)
}

func (t keystoneToken) permission(region string) result {
	var roles, regions []string
	for _, role := range t.Token.Roles {
		roles = append(roles, role.Name)
	}
	for _, service := range t.Token.Catalog {
		for _, endpoint := range service.Endpoints {
			regions = append(regions, endpoint.Region)
		}
	}
	slices.Sort(roles)
	slices.Sort(regions)
	known := strings.Join(slices.Compact(slices.Clone(regions)), ", ")
	switch {
	case len(roles) == 0:
		return failed("The credential names no project, and the user has no default one.").fix("Add project_name (OS_PROJECT_NAME), and give the credential again.")
	case region != "" && !slices.Contains(regions, region):
		return failed("The cloud has no region %q, only %s.", region, known).fix("Give the connection one of those.")
	}
	return passed("Its roles in %s: %s. Regions: %s.", scopeName(t.Token.Project, t.Token.Domain), strings.Join(roles, ", "), known)
}
