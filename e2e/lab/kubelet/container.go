package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headland-iac/headland/e2e/lab"
)

// command makes a pod's volumes, and returns its first container as a process.
func (k *Kubelet) command(ctx context.Context, pod *corev1.Pod) (*exec.Cmd, error) {
	container := pod.Spec.Containers[0]
	mounts, err := k.mount(ctx, pod)
	if err != nil {
		return nil, err
	}
	env, err := k.environment(ctx, pod)
	if err != nil {
		return nil, err
	}
	line := container.Command
	if len(line) == 0 {
		line = k.Entrypoint
	}
	if line = slices.Concat(line, container.Args); len(line) == 0 {
		return nil, errors.New("the container has no command")
	}
	for i := range line {
		line[i] = k.translate(expand(line[i], env), mounts)
	}
	if built := filepath.Join(filepath.Dir(lab.Binary()), filepath.Base(line[0])); exists(built) {
		line[0] = built
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Env = k.dir, append(slices.Clone(k.baseEnv), "HOSTNAME="+pod.Name)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+k.translate(value, mounts))
	}
	cmd.Env = append(cmd.Env, k.Env...)
	return cmd, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

type mount struct{ path, dir string }

// translate leads a path, or the path of a --flag=path, to its volume. Those of the lab stay.
func (k *Kubelet) translate(text string, mounts []mount) string {
	if flag, value, ok := strings.Cut(text, "="); ok && strings.HasPrefix(flag, "-") {
		return flag + "=" + k.translate(value, mounts)
	}
	for _, m := range mounts {
		if strings.HasPrefix(text+"/", m.path+"/") && !strings.HasPrefix(text, filepath.Dir(k.dir)) {
			return m.dir + text[len(m.path):]
		}
	}
	return text
}

// mount returns the deepest mounts first.
func (k *Kubelet) mount(ctx context.Context, pod *corev1.Pod) ([]mount, error) {
	var mounts []mount
	for _, volume := range pod.Spec.Volumes {
		dir := filepath.Join(k.dir, string(pod.UID[:8]), volume.Name)
		if claim := volume.PersistentVolumeClaim; claim != nil {
			dir = filepath.Join(k.dir, "claims", claim.ClaimName)
		}
		if err := errors.Join(os.MkdirAll(dir, 0o700), k.fill(ctx, dir, volume)); err != nil {
			return nil, err
		}
		for _, m := range pod.Spec.Containers[0].VolumeMounts {
			if m.Name == volume.Name {
				mounts = append(mounts, mount{filepath.Clean(m.MountPath), filepath.Join(dir, m.SubPath)})
			}
		}
	}
	slices.SortFunc(mounts, func(a, b mount) int { return cmp.Compare(len(b.path), len(a.path)) })
	return mounts, nest(mounts)
}

// nest links each mount into the one that it lies in, for a program that is told only of that.
func nest(mounts []mount) (err error) {
	for _, inner := range mounts {
		i := slices.IndexFunc(mounts, func(outer mount) bool { return strings.HasPrefix(inner.path, outer.path+"/") })
		if i >= 0 {
			link := mounts[i].dir + inner.path[len(mounts[i].path):]
			_ = os.Remove(link) // a claim has the links of an earlier pod
			err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(inner.dir, link))
		}
	}
	return err
}

func (k *Kubelet) fill(ctx context.Context, dir string, volume corev1.Volume) (err error) {
	var data map[string]string
	var items []corev1.KeyToPath
	if s := volume.Secret; s != nil {
		data, err = k.secret(ctx, s.SecretName, s.Optional)
		items = s.Items
	} else if c := volume.ConfigMap; c != nil {
		data, err = k.configMap(ctx, c.Name, c.Optional)
		items = c.Items
	}
	for key, content := range data {
		if i := slices.IndexFunc(items, func(item corev1.KeyToPath) bool { return item.Key == key }); i >= 0 {
			key = items[i].Path
		} else if len(items) > 0 {
			continue
		}
		path := filepath.Join(dir, key)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	return err
}

func (k *Kubelet) environment(ctx context.Context, pod *corev1.Pod) (env map[string]string, err error) {
	env = map[string]string{}
	for _, from := range pod.Spec.Containers[0].EnvFrom {
		var data map[string]string
		if s := from.SecretRef; s != nil {
			data, err = k.secret(ctx, s.Name, s.Optional)
		} else if c := from.ConfigMapRef; c != nil {
			data, err = k.configMap(ctx, c.Name, c.Optional)
		}
		if err != nil {
			return nil, err
		}
		for name, value := range data {
			env[from.Prefix+name] = value
		}
	}
	fields := map[string]string{"metadata.name": pod.Name, "metadata.namespace": pod.Namespace, "status.podIP": "127.0.0.1"}
	for _, v := range pod.Spec.Containers[0].Env {
		var optional *bool
		data, key := map[string]string{"": expand(v.Value, env)}, ""
		switch from := v.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil:
			data, key = fields, from.FieldRef.FieldPath
		case from.SecretKeyRef != nil:
			key, optional = from.SecretKeyRef.Key, from.SecretKeyRef.Optional
			data, err = k.secret(ctx, from.SecretKeyRef.Name, optional)
		case from.ConfigMapKeyRef != nil:
			key, optional = from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional
			data, err = k.configMap(ctx, from.ConfigMapKeyRef.Name, optional)
		}
		if value, ok := data[key]; ok {
			env[v.Name] = value
		} else if err != nil || optional == nil || !*optional {
			return nil, cmp.Or(err, fmt.Errorf("%s needs the key %s, which is missing", v.Name, key))
		}
	}
	return env, nil
}

func expand(text string, env map[string]string) string {
	for name, value := range env {
		text = strings.ReplaceAll(text, "$("+name+")", value)
	}
	return text
}

func (k *Kubelet) secret(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	secret, err := k.Client.CoreV1().Secrets(k.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unless(optional, err)
	}
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data, nil
}

func (k *Kubelet) configMap(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	configMap, err := k.Client.CoreV1().ConfigMaps(k.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unless(optional, err)
	}
	return configMap.Data, nil
}

func unless(optional *bool, err error) error {
	if optional != nil && *optional && apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
