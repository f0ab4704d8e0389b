// Package v1alpha1 is the Workspace resource. It has every field of the one that
// HashiCorp's first operator defined, under the same names.
//
// +kubebuilder:object:generate=true
// +groupName=app.terraform.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the resource's apiVersion.
var GroupVersion = schema.GroupVersion{Group: "app.terraform.io", Version: "v1alpha1"}

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Workspace{}, &WorkspaceList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
