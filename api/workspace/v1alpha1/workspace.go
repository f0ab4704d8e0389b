package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// Finalizer keeps an object until its resources are destroyed.
	Finalizer = "finalizer.workspace.app.terraform.io"
	// ApproveAnnotation confirms the run whose identifier it has.
	ApproveAnnotation = "headland.dev/approve"
	// RerunAnnotation starts a run whenever its value changes.
	RerunAnnotation = "headland.dev/rerun"
)

// Workspace is infrastructure, made by a module or a repository in a Headland workspace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=".status.runStatus"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Run",type=string,JSONPath=".status.runID"
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Workspace struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec WorkspaceSpec `json:"spec"`
	// The default keeps kstatus from taking an object that nobody has looked at for ready.
	// +kubebuilder:default={"observedGeneration":-1}
	Status WorkspaceStatus `json:"status,omitempty"`
}

// WorkspaceName is the workspace's name in Headland.
func (w *Workspace) WorkspaceName() string {
	if w.Spec.OmitNamespacePrefix {
		return w.Name
	}
	return w.Namespace + "-" + w.Name
}

// WorkspaceList is a list of Workspaces.
//
// +kubebuilder:object:root=true
type WorkspaceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Workspace `json:"items"`
}

// WorkspaceStatus is what the operator has seen and done.
type WorkspaceStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// +optional
	WorkspaceID string `json:"workspaceID"`
	// The newest run, whoever started it.
	// +optional
	RunID string `json:"runID"`
	// +optional
	RunStatus string `json:"runStatus"`
	// +optional
	ConfigVersionID string `json:"configVersionID"`
	// The outputs that are not sensitive, by key.
	Outputs []OutputStatus `json:"outputs,omitempty"`

	// The operator's own notes, which may change between releases.
	Progress Progress `json:"progress,omitzero"`
}

// OutputStatus is an output: a string as it is, and any other value as JSON.
type OutputStatus struct {
	// +optional
	Key string `json:"key"`
	// +optional
	Value string `json:"value"`
}

// Progress lets an operator go on where another stopped.
// +kubebuilder:validation:Optional
type Progress struct {
	// The generation whose settings the workspace has.
	ConfiguredGeneration int64 `json:"configuredGeneration,omitempty"`
	// A keyed hash of all that the last run was given. It is empty while a run is owed.
	Inputs string `json:"inputs,omitempty"`
	// How many runs the operator has started, the last of them, and whether that destroys.
	Runs       int64  `json:"runs,omitempty"`
	RunID      string `json:"runID,omitempty"`
	Destroying bool   `json:"destroying,omitempty"`
	// The annotation headland.dev/rerun, as it was when that run began.
	Rerun string `json:"rerun,omitempty"`
	// How many runs have failed in a row, and when the next is due.
	Failures int32        `json:"failures,omitempty"`
	RetryAt  *metav1.Time `json:"retryAt,omitempty"`
	// The outputs that a plan has shown to be sensitive.
	SensitiveOutputs []string `json:"sensitiveOutputs,omitempty"`
	// The state version that the outputs are from.
	StateVersionID string `json:"stateVersionID,omitempty"`
}
