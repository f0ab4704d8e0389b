package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/mask"
	"github.com/headland-iac/headland/internal/operator/condition"
)

const (
	// sealAnnotation shows whether the Secret is as it was written, without a read of the state.
	sealAnnotation = "headland.dev/outputs"
	// maxShown leaves an object well below etcd's limit. Outputs past it are in the Secret only.
	maxShown = 256 << 10
)

func outputsName(w *api.Workspace) string { return w.Name + "-outputs" }

func seal(stateID string, data map[string][]byte) string {
	hash := sha256.New()
	if len(data) > 0 {
		_ = json.NewEncoder(hash).Encode(data) // neither the type nor the writer can fail
	}
	return fmt.Sprintf("%s %x", stateID, hash.Sum(nil)[:16])
}

// publish puts the outputs of the workspace's state into the Secret and the status.
func (p *pass) publish(ctx context.Context, in *inputs) (err error) {
	// The run may have ended after the workspace was read.
	if p.workspace, err = p.server.WorkspaceByID(ctx, p.workspace.ID); err != nil {
		return err
	}
	stateID, secret := p.workspace.StateID, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.object.Namespace, Name: outputsName(p.object)}}
	if err := p.kube.Get(ctx, kube.ObjectKeyFromObject(secret), secret); kube.IgnoreNotFound(err) != nil {
		return err
	}
	if p.progress.StateVersionID == stateID && secret.Annotations[sealAnnotation] == seal(stateID, secret.Data) && metav1.IsControlledBy(secret, p.object) {
		return nil
	}
	var outputs []client.Output
	if stateID != "" {
		if outputs, err = p.server.Outputs(ctx, stateID); err != nil {
			return err
		}
	}
	data, shown, err := render(outputs, in.Variables)
	if err != nil {
		return err
	}
	err = p.keep(ctx, "Secret", secret, func() {
		secret.Data = data
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, sealAnnotation, seal(stateID, data))
	})
	if err == nil {
		p.object.Status.Outputs, p.progress.StateVersionID = shown, stateID
	}
	return err
}

// render returns all outputs as text, and those that anybody may see. An output that
// holds a sensitive variable is not among them, whatever its module says.
func render(outputs []client.Output, variables []variable) (data map[string][]byte, shown []api.OutputStatus, _ error) {
	secrets := secretsOf(variables)
	masker, total, room := mask.New(secrets...), 0, maxShown
	data = make(map[string][]byte, len(outputs))
	for _, o := range outputs {
		text := textOf(o.Value)
		switch total += len(text); {
		case len(validation.IsConfigMapKey(o.Name)) > 0:
			return nil, nil, condition.Stall(invalidOutput, "A Secret cannot have the key %q: rename that output.", o.Name)
		case total > corev1.MaxSecretSize || len(o.Type) == 0 || string(o.Type) == "null":
			return nil, nil, condition.Stall(invalidOutput, "With %s, the outputs are larger than the 1 MB that a Secret can hold.", o.Name)
		case o.Sensitive && string(o.Value) == "null": // a state has no output whose value is null
			return nil, nil, condition.Stall(invalidOutput, "The output %s is sensitive, and the token may not read the workspace's state.", o.Name)
		}
		data[o.Name] = []byte(text)
		// The masker overlooks short secrets.
		if !o.Sensitive && len(text) <= room && masker.String(text) == text && !slices.Contains(secrets, text) {
			shown, room = append(shown, api.OutputStatus{Key: o.Name, Value: text}), room-len(text)
		}
	}
	slices.SortFunc(shown, func(a, b api.OutputStatus) int { return strings.Compare(a.Key, b.Key) })
	return data, shown, nil
}

// secretsOf returns the sensitive values, and the parts that a module may take out of them.
func secretsOf(variables []variable) (secrets []string) {
	for _, v := range variables {
		if !v.Sensitive || v.Value == "" {
			continue
		}
		structured := v.Value
		if v.HCL {
			structured = jsonOf(v.Value)
		}
		secrets = append(append(secrets, v.Value), agentproto.Secrets([]agentproto.Variable{{Value: structured, Sensitive: true}})...)
	}
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// jsonOf converts an HCL constant that Headland has accepted, and so is safe to evaluate.
func jsonOf(constant string) string {
	expression, problems := hclsyntax.ParseExpression([]byte(constant+"\n"), "", hcl.InitialPos)
	if problems.HasErrors() {
		return constant
	}
	value, problems := expression.Value(nil)
	if problems.HasErrors() {
		return constant
	}
	encoded, _ := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON() // as Headland has done
	return string(encoded)
}

// textOf returns a string as it is, and any other value as compact JSON.
func textOf(value json.RawMessage) (text string) {
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // it was parsed out of a document
	return compact.String()
}

// keep makes a ConfigMap or a Secret of the object's what fill says. It takes over one
// that an earlier object of the same name had, and leaves anybody else's alone.
func (p *pass) keep(ctx context.Context, kind string, kept kube.Object, fill func()) error {
	_, err := controllerutil.CreateOrUpdate(ctx, p.kube, kept, func() error {
		inherited := slices.ContainsFunc(kept.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return owner.APIVersion == api.GroupVersion.String() && owner.Kind == "Workspace" && owner.Name == p.object.Name
		})
		if kept.GetUID() != "" && !inherited {
			return condition.Stall(nameTaken, "The %s %s is not this object's, and is left alone: rename one of the two.", kind, kept.GetName())
		}
		fill()
		return controllerutil.SetControllerReference(p.object, kept, p.kube.Scheme())
	})
	if apierrors.IsAlreadyExists(err) { // the cache lags behind an earlier pass
		return apierrors.NewConflict(corev1.Resource(kind), kept.GetName(), err)
	}
	return err
}
