//go:build linux

package connections_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

// horizonRC has the shape of the file that the dashboard offers, which asks for the password.
const horizonRC = `#!/usr/bin/env bash
export OS_AUTH_URL=%s
export OS_CACERT=ca.pem
export OS_PROJECT_NAME="admin"
export OS_USER_DOMAIN_NAME="Default"
if [ -z "$OS_USER_DOMAIN_NAME" ]; then unset OS_USER_DOMAIN_NAME; fi
export OS_PROJECT_DOMAIN_ID="default"
unset OS_TENANT_ID
export OS_USERNAME="admin"
echo "Password for user $OS_USERNAME: "
read -sr OS_PASSWORD_INPUT
export OS_PASSWORD=$OS_PASSWORD_INPUT
export OS_INTERFACE=public
export OS_IDENTITY_API_VERSION=3
`

const cloudsYAML = `clouds:
  robot:
    auth_type: v3applicationcredential
    auth: {auth_url: %[1]q, application_credential_id: %[3]q, application_credential_secret: a-secret-for-tests}
  no-role:
    auth: {auth_url: %[1]q, username: admin, password: %[2]q, project_name: legacy, domain_name: Default}
`

const projectsConfig = `
provider "openstack" {}

resource "openstack_identity_project_v3" "made" {
  name = "made"
}

import {
  to = openstack_identity_project_v3.legacy
  id = %q
}

resource "openstack_identity_project_v3" "legacy" {
  name        = "legacy"
  description = "in ${openstack_identity_project_v3.made.region}"
}
`

func TestKeystone(t *testing.T) {
	t.Parallel()
	keystone := lab.StartKeystone(t)
	create := func(args ...string) string {
		return strings.TrimSpace(keystone.Admin(append(args, "--format=value", "--column=id")...).Stdout)
	}
	legacy := create("project", "create", "legacy")
	robot := create("application", "credential", "create", "robot", "--secret=a-secret-for-tests")

	front, authority := behindTLS(t, keystone.URL)

	org := lab.SharedServer(t).NewOrg()
	headland := org.Server.Headland(lab.Files{
		"admin-openrc.sh": strings.ReplaceAll(fmt.Sprintf(horizonRC, front), "\n", "\r\n"),
		"ca.pem":          authority,
		"clouds.yaml":     fmt.Sprintf(cloudsYAML, strings.TrimSuffix(keystone.URL, "v3"), keystone.Password, robot),
	})
	add := func(name string, flags ...string) *lab.Process {
		return headland.Start(append([]string{"connection", "add", "openstack", org.Name + "/" + name, "--replace"}, flags...)...)
	}
	add("cloud", "--file=admin-openrc.sh").Feed("not-the-password\n").Wait().Exits(1).Has("refused the login of admin")
	add("cloud", "--file=admin-openrc.sh").Feed(keystone.Password + "\n").Wait().Exits(0).Has("Its roles in the project admin: admin")
	add("robot", "--file=clouds.yaml", "--cloud=no-role").Wait().Exits(1).Has("no role in the project legacy")
	add("robot", "--file=clouds.yaml", "--cloud=robot", "--region=Mars").Wait().Exits(1).Has(`no region "Mars"`, "RegionOne")
	add("robot", "--file=clouds.yaml", "--cloud=robot").Wait().Exits(0).Has("knows the credential as admin")

	// Neither credential has a region, so it is the attachment's.
	byPassword, byApplication := org.NewWorkspace("cloud", nil), org.NewWorkspace("robot", nil)
	for _, name := range []string{"cloud", "robot"} {
		headland.OK("connection", "attach", org.Name+"/"+name, "--workspace="+name, "--region=RegionOne")
	}
	byPassword.Apply(lab.Config(fmt.Sprintf(projectsConfig, legacy))).Apply.Log().Has("1 imported, 1 added, 1 changed")
	byApplication.Apply(lab.Config(`resource "openstack_identity_project_v3" "this" { name = "by-robot" }`))
	keystone.Admin("project", "list", "--long", "--format=csv").Has(`"made"`, `"by-robot"`, `"legacy","default","in RegionOne"`)
}

// behindTLS gives an HTTP address another, whose certificate is from a private authority.
func behindTLS(t *testing.T, address string) (secure, authority string) {
	t.Helper()
	plain, err := url.Parse(address)
	lab.Check(t, err)
	front := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: plain.Scheme, Host: plain.Host}))
	front.Config.ErrorLog = log.New(io.Discard, "", 0) // a check's step tcp hangs up without a handshake
	front.StartTLS()
	t.Cleanup(front.Close)
	return front.URL + plain.Path, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
}
