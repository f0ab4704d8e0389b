package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// AgentPool is a pool on a Headland server, and the pods that run its agents.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 52",message="the name may have at most 52 characters, since those of its pods begin with it"
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=".status.poolName"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].status"
// +kubebuilder:printcolumn:name="Pods",type=integer,JSONPath=".status.pods"
// +kubebuilder:printcolumn:name="Busy",type=integer,JSONPath=".status.busy"
// +kubebuilder:printcolumn:name="Queued",type=integer,JSONPath=".status.queued"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=".status.conditions[?(@.type=='Ready')].message"
type AgentPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AgentPoolSpec `json:"spec"`
	// +kubebuilder:default={}
	Status AgentPoolStatus `json:"status,omitzero"`
}

// AgentPoolSpec describes a pool and its agents.
//
// +kubebuilder:validation:XValidation:rule="has(self.replicas) != has(self.autoscaling)",message="set either replicas or autoscaling"
// +kubebuilder:validation:XValidation:rule="has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name == oldSelf.name)",message="name cannot be changed"
type AgentPoolSpec struct {
	// Organization is where the pool is made.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_-]+$`
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="organization cannot be changed"
	Organization string `json:"organization"`

	// Name is the pool's name on the server: NAMESPACE-NAME by default.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][A-Za-z0-9_.-]*$`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Name string `json:"name,omitempty"`

	// Replicas is a fixed number of agents, each of which does job after job.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Replicas *int32 `json:"replicas,omitempty"`

	// Autoscaling starts a fresh pod for each job, and keeps none otherwise.
	// +optional
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`

	// Template is a pod template with at most one container, the agent's. What it leaves out has safe defaults.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Template *runtime.RawExtension `json:"template,omitempty"`
}

// Autoscaling bounds a pool that follows its queue.
type Autoscaling struct {
	// MaxReplicas is the most pods that run at a time.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	MaxReplicas int32 `json:"maxReplicas"`
}

// AgentPoolStatus is what the operator last saw.
type AgentPoolStatus struct {
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// +optional
	PoolID string `json:"poolID,omitempty"`
	// +optional
	PoolName string `json:"poolName,omitempty"`
	// Pods counts those that have not ended.
	// +optional
	Pods int `json:"pods"`
	// Busy counts the pods that have a job.
	// +optional
	Busy int `json:"busy"`
	// Queued counts the jobs that wait for an agent.
	// +optional
	Queued int `json:"queued"`
}

// AgentPoolList is a list of pools.
//
// +kubebuilder:object:root=true
type AgentPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AgentPool `json:"items"`
}
