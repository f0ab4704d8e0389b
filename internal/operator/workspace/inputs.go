package workspace

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/internal/operator/condition"
	"github.com/headland-iac/headland/internal/operator/link"
	"github.com/headland-iac/headland/internal/platform/bom"
)

const (
	// variablesSecret is mounted at the secrets directory, and is read in its place for other namespaces.
	variablesSecret = "workspacesecrets"
	// keySecret has the key of a namespace's hashes, so that a status is no help in guessing a secret.
	keySecret = "headland-operator-key"
	// masterKey marks the chart's Secret with a server's keys, of which no variable may read any.
	masterKey = "master.key"
	// filesResync notices a file that the kubelet has replaced, which nothing announces.
	filesResync = 20 * time.Second
)

// inputs are all that decides what a run does. Their JSON is hashed into the status, so
// a field that is added must be left out when it is zero, or every object would run.
type inputs struct {
	Configuration string           `json:",omitzero"`
	Repository    *api.VCS         `json:",omitzero"`
	Variables     []variable       `json:",omitzero"`
	Triggers      []api.RunTrigger `json:",omitempty"`
	Engine        string           `json:",omitzero"`
	Version       string           `json:",omitzero"`
	Rerun         string           `json:",omitzero"`

	key []byte
}

type variable struct {
	Category, Key, Value string
	HCL, Sensitive       bool
}

func (in *inputs) digest() string {
	hash := hmac.New(sha256.New, in.key)
	_ = json.NewEncoder(hash).Encode(in) // neither the type nor the writer can fail
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func (p *pass) readInputs(ctx context.Context) (_ *inputs, err error) {
	spec := p.object.Spec
	in := &inputs{Repository: spec.VCS, Triggers: spec.RunTriggers, Engine: spec.Engine, Version: spec.TerraformVersion, Rerun: p.object.Annotations[api.RerunAnnotation]}
	for _, wanted := range spec.Variables {
		v := variable{Category: "terraform", Key: wanted.Key, HCL: wanted.HCL && !wanted.EnvironmentVariable}
		if wanted.EnvironmentVariable {
			v.Category = "env"
		}
		if slices.ContainsFunc(in.Variables, func(other variable) bool { return other.Category == v.Category && other.Key == v.Key }) {
			return nil, condition.Stall("InvalidSpec", "The variable %s is listed twice.", v.Key)
		}
		v.Sensitive = wanted.Sensitive || wanted.ValueFrom != nil && wanted.ValueFrom.SecretKeyRef != nil
		if v.Value, err = p.valueOf(ctx, wanted); errors.Is(err, errLeftOut) {
			continue
		} else if err != nil {
			return nil, err
		} else if !utf8.ValidString(v.Value) {
			return nil, condition.Stall("InvalidSpec", "The value of the variable %s is not UTF-8 text: store it in base64.", v.Key)
		}
		in.Variables = append(in.Variables, v)
	}
	slices.SortFunc(in.Variables, func(a, b variable) int { return strings.Compare(a.Category+" "+a.Key, b.Category+" "+b.Key) })
	if spec.VCS == nil && spec.Module == nil {
		return nil, condition.Stall("InvalidSpec", "Set spec.module or spec.vcs.")
	} else if spec.VCS == nil {
		in.Configuration = generate(p.object, in.Variables)
	}
	if slices.ContainsFunc(in.Variables, func(v variable) bool { return v.Sensitive }) {
		in.key, err = p.hashKey(ctx)
	}
	return in, err
}

// errLeftOut is an optional reference to something that is not there.
var errLeftOut = errors.New("left out")

func (p *pass) valueOf(ctx context.Context, v api.Variable) (value string, err error) {
	switch from := v.ValueFrom; {
	case from != nil && from.SecretKeyRef != nil:
		value, err = p.fromSecret(ctx, v.Key, *from.SecretKeyRef)
	case v.Value != "":
		value = v.Value
	case from != nil && from.ConfigMapKeyRef != nil:
		value, err = p.fromConfigMap(ctx, v.Key, *from.ConfigMapKeyRef)
	case v.Sensitive:
		return p.fromFile(ctx, v.Key)
	}
	if line, ended := strings.CutSuffix(value, "\n"); ended {
		value = strings.TrimSuffix(line, "\r")
	}
	return bom.Trim(value), err
}

func (p *pass) fromSecret(ctx context.Context, variable string, ref corev1.SecretKeySelector) (string, error) {
	if ref.Name == link.SecretName || ref.Name == keySecret {
		return "", condition.Stall("InvalidSpec", "The variable %s names the Secret %s, which is the operator's own.", variable, ref.Name)
	}
	var secret corev1.Secret
	if err := p.kube.Get(ctx, p.beside(ref.Name), &secret); kube.IgnoreNotFound(err) != nil {
		return "", err
	}
	if _, found := secret.Data[masterKey]; found {
		return "", condition.Stall("InvalidSpec", "The variable %s names the Secret %s, which has a server's %s.", variable, ref.Name, masterKey)
	}
	if value, found := secret.Data[ref.Key]; found {
		return string(value), nil
	}
	return "", p.missing(variable, "Secret", &secret, ref.Name, ref.Key, ref.Optional)
}

func (p *pass) fromConfigMap(ctx context.Context, variable string, ref corev1.ConfigMapKeySelector) (string, error) {
	var configMap corev1.ConfigMap
	if err := p.kube.Get(ctx, p.beside(ref.Name), &configMap); kube.IgnoreNotFound(err) != nil {
		return "", err
	}
	if value, found := configMap.Data[ref.Key]; found {
		return value, nil
	}
	return "", p.missing(variable, "ConfigMap", &configMap, ref.Name, ref.Key, ref.Optional)
}

func (p *pass) missing(variable, kind string, found kube.Object, name, key string, optional *bool) error {
	switch {
	case optional != nil && *optional:
		return errLeftOut
	case found.GetName() == "":
		return condition.Stall("Missing"+kind, "The variable %s needs the %s %s, which does not exist.", variable, kind, p.beside(name))
	default:
		return condition.Stall("Missing"+kind, "The variable %s needs the key %s, which the %s %s does not have.", variable, key, kind, p.beside(name))
	}
}

func (p *pass) beside(name string) kube.ObjectKey {
	return kube.ObjectKey{Namespace: p.object.Namespace, Name: name}
}

// fromFile reads a value as it is. The operator's files belong to one namespace, and any other has its own Secret instead.
func (p *pass) fromFile(ctx context.Context, key string) (string, error) {
	mount := p.object.Spec.SecretsMountPath
	if mount == "" {
		mount = p.SecretsDir
	}
	within, err := filepath.Rel(p.SecretsDir, mount)
	if err != nil || !filepath.IsLocal(within) || !filepath.IsLocal(key) {
		return "", condition.Stall("InvalidSpec", "The secretsMountPath %q is outside the operator's secrets directory, %s.", mount, p.SecretsDir)
	}
	if p.object.Namespace != p.Links.Home {
		return p.fromSecret(ctx, key, corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: variablesSecret}, Key: key})
	}
	p.lookAgain = filesResync
	root, err := os.OpenRoot(p.SecretsDir)
	var value []byte
	if err == nil {
		defer root.Close()
		value, err = root.ReadFile(filepath.Join(within, key))
	}
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		return "", condition.Stall("MissingSecret", "The variable %s needs the file %s in the operator's pod, which is usually a key of the Secret %s: %v.",
			key, filepath.Join(mount, key), variablesSecret, fault.Err)
	}
	return string(value), err
}

func (p *pass) hashKey(ctx context.Context) ([]byte, error) {
	var secret corev1.Secret
	if err := p.kube.Get(ctx, p.beside(keySecret), &secret); !apierrors.IsNotFound(err) {
		return secret.Data["key"], err
	}
	secret = corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.object.Namespace, Name: keySecret},
		Immutable:  new(true), Data: map[string][]byte{"key": []byte(rand.Text())},
	}
	err := p.kube.Create(ctx, &secret)
	if apierrors.IsAlreadyExists(err) {
		err = p.fresh.Get(ctx, p.beside(keySecret), &secret)
	}
	return secret.Data["key"], err
}
