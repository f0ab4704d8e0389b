package explain

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// lxdUntrusted needs a sign of LXD besides its two words, which many services use.
func lxdUntrusted(e *failure, _ []string) finding {
	fromAPI := strings.Contains(e.text, `"error_code":403`) && strings.Contains(e.text, `"error":"not authorized"`)
	fromClient := regexp.MustCompile(`\b(?:lxc|incus) .*Error: (?:[^:]+: )*not authorized`).MatchString(e.text)
	if !fromAPI && !fromClient && !e.isOf("lxd_", "incus_") {
		return finding{}
	}
	return e.atProvider(finding{
		Cause: "The LXD or Incus server does not trust the run's client certificate, or not for this project. One that a provider generates is new in every run.",
		Fix: "Make a trust token on the server, add a connection with it (`headland connection add lxd`), and attach that to the workspace. " +
			"If there is one, test it with `headland connection check`.",
		Example: "lxc config trust add --name headland",
	}, "cert_string", "cert_file", "generate_client_certificates")
}

func azureFeature(_ *failure, groups []string) finding {
	return finding{
		Cause: fmt.Sprintf("The resource uses the preview feature %s/%s, which is not registered in the Azure subscription.", groups[0], groups[1]),
		Fix:   "Remove the setting that needs it. Or register it, wait until it shows as Registered, and then register its resource provider again.",
		Example: fmt.Sprintf("az feature register --namespace %[1]s --name %[2]s\naz feature show --namespace %[1]s --name %[2]s --query properties.state\n"+
			"az provider register --namespace %[1]s", groups[0], groups[1]),
	}
}

// notImportable are signs that what exists is not the resource itself, or not the user's to take.
var notImportable = []string{"provisioner error", "BucketAlreadyExists", "object is being deleted", "rendered manifests contain", "ROLLBACK_", "VMExtensionProvisioningError"}

// notCreating is how providers open the error of a resource that the state has already.
const notCreating = `(?i)^(?:error:? |failed to |unable to |could not )?(?:updat|modify|renam|delet|destroy)`

func alreadyExists(e *failure, _ []string) finding {
	if e.Command != "apply" || resourceType(e.Address) == "" || e.subject.kind() == "data" || regexp.MustCompile(notCreating).MatchString(e.text) ||
		slices.ContainsFunc(notImportable, func(sign string) bool { return strings.Contains(e.text, sign) }) ||
		e.isOf("helm_") && !strings.Contains(e.text, "still in use") {
		return finding{}
	}
	if e.subject.get("lifecycle", "create_before_destroy").literal() == "true" {
		return e.atSubject(finding{
			Cause: fmt.Sprintf("The name of %s is taken. With create_before_destroy, that may be by the very object that it replaces.", e.Address),
			Fix:   "Give each replacement a new name, or remove create_before_destroy. If the object is not in the state, import it.",
		}, "lifecycle")
	}
	id, fix := e.importID(), "To manage the one that exists, add this block to the root module."
	if strings.Contains(id, unknown) {
		id, fix = "ID", "To manage the one that exists, add this block to the root module, with the ID that the resource's documentation describes under Import."
	}
	return finding{
		Cause:   fmt.Sprintf("%s could not be created, because an object of that name exists and is not in this workspace's state under that address.", e.Address),
		Fix:     fix + " If it belongs to something else, choose another name.",
		Example: fmt.Sprintf("import {\n  to = %s\n  id = %q\n}", e.Address, id),
	}
}

// importID returns what the error and the configuration give away of the identifier.
func (e *failure) importID() string {
	quoted := func(pattern string) string {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(e.text); match != nil {
			return match[1]
		}
		return unknown
	}
	namespace := func(s *setting) string {
		if s == nil {
			return "default"
		}
		return e.subject.module.text(s)
	}
	switch kind := strings.TrimSuffix(e.subject.kind(), "_v1"); {
	case kind == "helm_release":
		return namespace(e.subject.get("namespace")) + "/" + e.subject.module.text(e.subject.get("name"))
	case kind == "kubernetes_namespace":
		return quoted(`"([^"]+)" already exists`)
	case slices.Contains(namespaced, kind) || strings.HasPrefix(kind, "kubernetes_") && e.subject.get("metadata", "namespace") != nil:
		return namespace(e.subject.get("metadata", "namespace")) + "/" + quoted(`"([^"]+)" already exists`)
	case kind == "aws_iam_role":
		return quoted(`Role with name (\S+) already exists`)
	}
	return quoted(`resource with the ID "([^"]+)" already exists`)
}

// namespaced are the commonest resources that lie in "default" unless they say otherwise.
var namespaced = []string{"kubernetes_config_map", "kubernetes_secret", "kubernetes_service", "kubernetes_service_account", "kubernetes_deployment"}
