package agentproto

// Where the registries' protocols lie beneath the API's address. A run's engine is told so without asking.
const (
	ModulesPath   = "registry/modules/"
	ProvidersPath = "registry/providers/"
)

// GenericHost stands for whichever server a configuration runs on, as in HCP Terraform.
const GenericHost = "localterraform.com"
