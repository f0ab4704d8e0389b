package agentproto

// Where the registries' protocols lie beneath the API's address. A run's engine is told so without asking.
const (
	ModulesPath   = "registry/modules/"
	ProvidersPath = "registry/providers/"
)

// Where the mirror serves other registries' modules. The protocol's path is followed by the host.
const (
	MirroredModulesPath    = "mirror/modules/"
	MirroredModuleArchives = "signed/mirrored-module/"
)

// PublicRegistries returns the hosts that the engines mean by an address without one.
func PublicRegistries() []string { return []string{"registry.opentofu.org", "registry.terraform.io"} }

// GenericHost stands for whichever server a configuration runs on, as in HCP Terraform.
const GenericHost = "localterraform.com"
