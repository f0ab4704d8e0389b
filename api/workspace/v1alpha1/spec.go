package v1alpha1

import corev1 "k8s.io/api/core/v1"

// WorkspaceSpec is what is wanted.
//
// +kubebuilder:validation:XValidation:rule="has(self.module) || has(self.vcs)",message="set module or vcs"
// +kubebuilder:validation:XValidation:rule="(has(self.omitNamespacePrefix) && self.omitNamespacePrefix) == (has(oldSelf.omitNamespacePrefix) && oldSelf.omitNamespacePrefix)",message="omitNamespacePrefix cannot be changed, since that would name another workspace"
type WorkspaceSpec struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="organization cannot be changed, since that would name another workspace"
	Organization string `json:"organization"`
	// Name the workspace NAME, and not NAMESPACE-NAME.
	OmitNamespacePrefix bool `json:"omitNamespacePrefix,omitempty"`
	// The name of the workspace's project.
	Project string `json:"project,omitempty"`

	// The module to apply.
	// +nullable
	Module *Module `json:"module,omitempty"`
	// The repository to follow. It wins over module.
	// +nullable
	VCS *VCS `json:"vcs,omitempty"`

	// +kubebuilder:validation:MaxItems=1000
	Variables []Variable `json:"variables,omitempty"`
	// The directory in the operator's pod with a file for each sensitive variable that has no other value.
	SecretsMountPath string `json:"secretsMountPath,omitempty"`
	// The module's outputs to publish.
	// +kubebuilder:validation:MaxItems=1000
	Outputs []Output `json:"outputs,omitempty"`

	// The default is the organization's.
	// +kubebuilder:validation:Enum=tofu;terraform
	Engine string `json:"engine,omitempty"`
	// A version, a constraint or, by default, latest.
	TerraformVersion string `json:"terraformVersion,omitempty"`
	// The agent pool to run in, by its identifier.
	AgentPoolID string `json:"agentPoolID,omitempty"`
	// The agent pool to run in, by its name.
	AgentPoolName string `json:"agentPoolName,omitempty"`
	// The organization's SSH key for private modules, by its identifier or its name.
	SSHKeyID string `json:"sshKeyID,omitempty"`

	RunTriggers   []RunTrigger   `json:"runTriggers,omitempty"`
	Notifications []Notification `json:"notifications,omitempty"`

	// Whether each plan waits for the annotation headland.dev/approve. Without this field, a new workspace
	// applies by itself, and an existing one keeps its setting.
	ManualApproval *bool `json:"manualApproval,omitempty"`
	// Stop the operator from doing anything for this object.
	Suspend bool `json:"suspend,omitempty"`
	// What deleting this object does: destroy, the default, or retain.
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// DeletionPolicy is what becomes of the infrastructure when its object is deleted.
// +kubebuilder:validation:Enum=destroy;retain
type DeletionPolicy string

// The policies.
const (
	Destroy DeletionPolicy = "destroy"
	Retain  DeletionPolicy = "retain"
)

// Module is a module block's source and version.
type Module struct {
	// +kubebuilder:validation:MinLength=1
	Source  string `json:"source"`
	Version string `json:"version,omitempty"`
}

// VCS is a repository.
type VCS struct {
	// The identifier of the Git connection's token.
	TokenID string `json:"token_id"`
	// Such as acme/infra.
	RepoIdentifier    string `json:"repo_identifier"`
	Branch            string `json:"branch,omitempty"`
	IngressSubmodules bool   `json:"ingress_submodules,omitempty"`
}

// Variable is an input of the module, or a variable of the run's environment.
//
// +kubebuilder:validation:XValidation:rule="!has(self.valueFrom) || has(self.valueFrom.secretKeyRef) || has(self.valueFrom.configMapKeyRef)",message="valueFrom takes configMapKeyRef or secretKeyRef"
type Variable struct {
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_.-]*$`
	Key   string `json:"key"`
	Value string `json:"value,omitempty"`
	// A key of a ConfigMap or a Secret in this namespace. What comes from a Secret is sensitive.
	ValueFrom *corev1.EnvVarSource `json:"valueFrom,omitempty"`
	// Read the value as HCL, and not as a string.
	HCL                 bool `json:"hcl,omitempty"`
	Sensitive           bool `json:"sensitive,omitempty"`
	EnvironmentVariable bool `json:"environmentVariable,omitempty"`
}

// Output publishes an output of the module.
type Output struct {
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_-]*$`
	Key string `json:"key"`
	// The module's name for it, which attributes and indexes may follow.
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_-]*(\.([A-Za-z0-9_-]+|\*)|\[([0-9]+|\*|"[^"\\$%\r\n]*")\])*$`
	ModuleOutputName string `json:"moduleOutputName"`
	// Publish it in the Secret only. One that the module marks as sensitive is anyway.
	Sensitive bool `json:"sensitive,omitempty"`
}

// RunTrigger names a workspace whose applies start a run in this one.
type RunTrigger struct {
	SourceableName string `json:"sourceableName"`
}

// Notification says whom to tell of runs.
type Notification struct {
	// +kubebuilder:validation:Enum=email;generic;slack;microsoft-teams
	Type    string `json:"type"`
	Enabled bool   `json:"enabled"`
	Name    string `json:"name"`
	URL     string `json:"url,omitempty"`
	// The key with which a generic notification is signed.
	Token string `json:"token,omitempty"`
	// Such as run:errored.
	Triggers []string `json:"triggers,omitempty"`
	// Email addresses.
	Recipients []string `json:"recipients,omitempty"`
	// Users' identifiers.
	Users []string `json:"users,omitempty"`
}
