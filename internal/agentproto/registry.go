package agentproto

// ModulesPath is where the module registry's protocol lies beneath the API's
// address. A run's engine is told so without asking.
const ModulesPath = "registry/modules/"

// GenericHost stands for whichever server a configuration runs on, as in HCP Terraform.
const GenericHost = "localterraform.com"
