// Package v1alpha1 is the AgentPool resource.
//
// +kubebuilder:object:generate=true
// +groupName=headland.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the resource's apiVersion.
var GroupVersion = schema.GroupVersion{Group: "headland.dev", Version: "v1alpha1"}

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &AgentPool{}, &AgentPoolList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
