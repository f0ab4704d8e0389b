package credential

import (
	"errors"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/must"
)

const keystone = "https://keystone.example.com:5000"

func TestClouds(t *testing.T) {
	ca, _ := newPair(t)
	read := files(map[string]string{"ca.pem": ca, "secure.yaml": "clouds:\n  robot:\n    auth: {application_credential_secret: hunter2}\n"})
	people := Named{Name: "people"}
	for cloud, want := range map[string]*OpenStack{
		"shop": {
			AuthURL: keystone + "/v3", Region: "RegionOne",
			User: Named{Name: "ada"}, UserDomain: people, Password: "0123", Project: Named{Name: "shop"}, ProjectDomain: people,
		},
		"billing": {
			AuthURL: keystone + "/v3", Interface: "internal", Insecure: true,
			User: Named{Name: "ada"}, UserDomain: people, Password: "0123", Project: Named{Name: "billing"}, ProjectDomain: people,
		},
		"robot": {AuthURL: keystone, CA: ca, Application: Named{ID: "abc"}, ApplicationSecret: "hunter2"},
	} {
		for form, text := range savedForms(sample(t, "clouds.yaml")) {
			got, err := ReadOpenStack([]byte(text), cloud, "", read)
			if err != nil {
				t.Fatalf("%s, %s: %v", cloud, form, err)
			}
			equal(t, cloud+", "+form, got.OpenStack, want)
		}
	}
}

func TestCloudsRefusals(t *testing.T) {
	text := sample(t, "clouds.yaml")
	for cloud, phrase := range map[string]string{
		"": `several clouds: choose one of "billing", "robot", "shop"`, "other": `no cloud "other"`, "robot": `cacert (OS_CACERT) names the file "ca.pem"`,
	} {
		_, err := ReadOpenStack([]byte(text), cloud, "", nil)
		refused(t, err, phrase)
	}
	const version = "identity_api_version: 3"
	for _, e := range []edit{
		{"password: 0123", "", "give that apart"},
		{"project_name: shop", "", "no project_name"},
		{"username: ada", "", "neither a username"},
		{"5000/v3", "5000/v2.0/", "version 2"},
		{"auth_url: https://", "auth_url: ", "must be a URL"},
		{"auth_url: " + keystone + "/v3", "profile: vexxhost", `the profile "vexxhost"`},
		{version, "auth_type: v3oidcpassword", `auth_type "v3oidcpassword" is not supported`},
		{version, "system_scope: all", "system_scope"},
		{version, "cert: client.pem", "cert (OS_CERT)"},
		{version, "interface: private", "must be public, internal or admin"},
	} {
		_, err := ReadOpenStack(e.apply(t, text), "shop", "", nil)
		refused(t, err, e.phrase)
	}
}

func TestHorizonsOpenRC(t *testing.T) {
	want := &OpenStack{
		AuthURL: keystone + "/v3", Region: "RegionOne", Interface: "public",
		User: Named{Name: "ada"}, UserDomain: Named{Name: "Default"}, Password: " hunter2", Project: Named{ID: "0123", Name: "web shop"},
	}
	for form, text := range savedForms(sample(t, "horizon-openrc.sh")) {
		if _, err := ReadOpenStack([]byte(text), "", "", nil); !errors.Is(err, ErrNoPassword) {
			t.Errorf("%s: with no password, got %v", form, err)
		}
		equal(t, form, must.Get(ReadOpenStack([]byte(text), "", " hunter2\r\n", nil)).OpenStack, want)
	}
}

const plainOpenRC = "export OS_AUTH_URL=" + keystone + "\nexport OS_USERNAME=ada OS_TENANT_NAME=shop\n"

func TestOpenRCIsReadAsAShellWould(t *testing.T) {
	// An empty password is one that only running the file would tell.
	for lines, want := range map[string]string{
		`OS_PASSWORD=a#b # it's a comment`:                                     "a#b",
		`export OS_PASSWORD='a $b "c" \d'`:                                     `a $b "c" \d`,
		`declare -x OS_PASSWORD="a \"b\" \$c \d's$"`:                           `a "b" $c \d's$`,
		`OS_PASSWORD='it'\''s'; export OS_PASSWORD`:                            "it's",
		"export OS_PASSWORD=a\\\nb\\ c":                                        "ab c",
		`p=x; export OS_PASSWORD=${p}y$OS_USERNAME`:                            "xyada",
		`export OS_PASSWORD=${OS_PASSWORD:-usual}`:                             "usual",
		"OS_PASSWORD=a\nOS_PASSWORD=b":                                         "b",
		"for k in $(set | awk '{print $1}'); do unset $k; done\nOS_PASSWORD=a": "a",
		"OS_PASSWORD=a\nunset OS_PASSWORD":                                     "",
		`export OS_PASSWORD=$(pass show "a b")`:                                "",
		"export OS_PASSWORD=`cat secret`":                                      "",
		`export OS_PASSWORD="pa$$word"`:                                        "",
		`export OS_PASSWORD=pass$word`:                                         "",
		`export OS_PASSWORD=pass&word`:                                         "",
		`test -f x && export OS_PASSWORD=a`:                                    "",
		"if true; then\n  export OS_PASSWORD=a\nfi":                            "",
		"OS_PASSWORD=a\nread -s OS_PASSWORD":                                   "",
	} {
		got, err := ReadOpenStack([]byte(plainOpenRC+lines), "", "", nil)
		if want == "" && !errors.Is(err, ErrNoPassword) || want != "" && (err != nil || got.OpenStack.Password != want) {
			t.Errorf("%s: got %+v and %v, want the password %q", lines, got.OpenStack, err, want)
		}
	}
}

func TestOpenRCRefusals(t *testing.T) {
	for lines, phrase := range map[string]string{
		`export OS_REGION_NAME=$(hostname)`:      "line 3: OS_REGION_NAME depends on a command",
		`export OS_PASSWORD="hunter2`:            "line 3 has a quote that is never closed",
		`export OS_PASSWORD = hunter2`:           "line 3 has a space",
		`export OS_PASSWORD=my hunter2`:          "line 3 has a space",
		`export OS_PASSWORD=“hunter2”`:           "typographic quotes",
		"a=x\n" + strings.Repeat("a=$a$a\n", 64): "longer than the limit",
	} {
		_, err := ReadOpenStack([]byte(plainOpenRC+lines), "", "", nil)
		refused(t, err, phrase)
	}
}

func FuzzReadOpenStack(f *testing.F) {
	f.Add([]byte(sample(f, "clouds.yaml")), "billing")
	f.Add([]byte(sample(f, "horizon-openrc.sh")), "")
	f.Add([]byte(plainOpenRC+"f() { a=`b` c=${d:-e}$(f (g)) \\\n'h'; } && i"), "")
	f.Fuzz(func(t *testing.T, text []byte, cloud string) {
		c, err := ReadOpenStack(text, cloud, secret, nil)
		usable(t, c, err)
	})
}
