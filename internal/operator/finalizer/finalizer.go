// Package finalizer keeps an object in the cluster until its reconciler has tidied up after it.
package finalizer

import (
	"context"

	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// Name is a finalizer. Add and Remove write only if there is a change, and then
// overwrite the object with what the cluster has.
type Name string

// On reports whether an object has the finalizer.
func (n Name) On(object kube.Object) bool { return controllerutil.ContainsFinalizer(object, string(n)) }

// Add puts the finalizer on an object.
func (n Name) Add(ctx context.Context, cluster kube.Writer, object kube.Object) error {
	return n.patch(ctx, cluster, object, controllerutil.AddFinalizer)
}

// Remove lets an object go, unless it has gone already.
func (n Name) Remove(ctx context.Context, cluster kube.Writer, object kube.Object) error {
	return kube.IgnoreNotFound(n.patch(ctx, cluster, object, controllerutil.RemoveFinalizer))
}

// patch fails if the object has changed, since it replaces the whole list, with others' entries.
func (n Name) patch(ctx context.Context, cluster kube.Writer, object kube.Object, edit func(kube.Object, string) bool) error {
	patch := kube.MergeFromWithOptions(object.DeepCopyObject().(kube.Object), kube.MergeFromWithOptimisticLock{})
	if !edit(object, string(n)) {
		return nil
	}
	return cluster.Patch(ctx, object, patch)
}
