package module

import "testing"

func TestAddressesAreReadAsTheEnginesReadThem(t *testing.T) {
	for text, want := range map[string]string{
		"Azure/naming/azurerm":              "registry.test/azure/naming/azurerm ",
		"acme/iam/aws//modules/role/":       "registry.test/acme/iam/aws modules/role",
		"Example.com:443/acme/iam/aws//.":   "example.com/acme/iam/aws ",
		"127.0.0.1:8443/acme/my_net/aws":    "127.0.0.1:8443/acme/my_net/aws ",
		"./acme/aws":                        "",
		"acme/iam/aws//../outside":          "",
		"acme/iam/aws?ref=main":             "",
		"localhost/acme/iam/aws":            "",
		"github.com/acme/iam":               "",
		"github.com/acme/iam/aws":           "",
		"git::https://example.com/acme/iam": "",
		"git@example.com:acme/iam/aws":      "",
	} {
		var got string
		if source, subdir, ok := ParseAddress(text, "registry.test"); ok {
			got = source.String() + " " + subdir
		}
		if got != want {
			t.Errorf("%s is %q, want %q", text, got, want)
		}
	}
}

func TestNewestChoosesAsTheEnginesDo(t *testing.T) {
	versions := []string{"1.9.0", "v1.10.0", "2.0.0", "2.1.0-rc.1", "2.1.0-rc.2", "nightly"}
	for constraint, want := range map[string]string{
		"": "2.0.0", "~> 1.0": "1.10.0", "~> 1.9.0": "1.9.0", ">= 1, != 2.0.0": "1.10.0", "v1.9": "1.9.0",
		"2.1.0-rc.1": "2.1.0-rc.1", "= 2.1.0-rc.1": "2.1.0-rc.1", ">= 2.1.0-rc.1": "", "3.0.0": "",
	} {
		if got, err := Newest(versions, constraint); got != want || err != nil {
			t.Errorf("%q gives %q and %v, want %q", constraint, got, err, want)
		}
	}
	if _, err := Newest(versions, "latest"); err == nil {
		t.Error("a constraint that is none was accepted")
	}
}
