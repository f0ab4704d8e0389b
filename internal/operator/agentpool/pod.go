package agentpool

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	strict "sigs.k8s.io/json"

	"github.com/headland-iac/headland/api/agentpool/v1alpha1"
)

// The labels of pods.
const (
	poolKey      = "headland.dev/agent-pool"
	protectedKey = "headland.dev/protected"
)

// The annotations of pods.
const (
	revisionKey = "headland.dev/revision"
	singleKey   = "headland.dev/single"
	joinedKey   = "headland.dev/joined"
)

const (
	// defaultGrace outlasts a server's apply timeout, so a job ends even if Kubernetes itself deletes its pod.
	defaultGrace = 24*time.Hour + 5*time.Minute
	// The image's user, and its directories.
	user    = 65532
	dataDir = "/home/tfc-agent/.tfc-agent"
	caDir   = "/etc/headland/ca"
)

// singleVariable also tells the agent's container from those that webhooks add.
const singleVariable = "TFC_AGENT_SINGLE"

// reservedFlag would override a variable that the operator relies on.
var reservedFlag = regexp.MustCompile(`^--?(name|token|single|grace-period)(=|$)`)

// newPod returns the pod, but for its name, that a pool's template stands for.
func newPod(pool *v1alpha1.AgentPool, image, address string, secret *corev1.Secret) (*corev1.Pod, error) {
	template, err := readTemplate(pool)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{ObjectMeta: owned(pool, ""), Spec: template.Spec}
	pod.Labels, pod.Annotations = merged(template.Labels, pod.Labels), merged(template.Annotations, nil)
	spec, agent, single := &pod.Spec, &pod.Spec.Containers[0], pool.Spec.Autoscaling != nil

	if agent.Image = cmp.Or(agent.Image, image); agent.Image == "" {
		return nil, errors.New("name the container's image, or run the operator with --agent-image")
	}
	if len(agent.Command) == 0 {
		agent.Command = []string{"headland", "agent"}
	}
	agent.Name = cmp.Or(agent.Name, "agent")
	agent.TerminationMessagePolicy = cmp.Or(agent.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	spec.RestartPolicy = corev1.RestartPolicyNever
	fill(&spec.TerminationGracePeriodSeconds, int64(defaultGrace.Seconds()))
	harden(spec, agent)

	reserved := []corev1.EnvVar{
		{Name: "TFC_AGENT_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
		{Name: "TFC_AGENT_TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: secret.Name}, Key: tokenKey,
		}}},
		{Name: singleVariable, Value: strconv.FormatBool(single)},
		{Name: "HEADLAND_GRACE_PERIOD", Value: gracePeriod(spec).String()},
	}
	for _, v := range reserved {
		if hasEnv(agent, v.Name) {
			return nil, fmt.Errorf("remove the variable %s, which the operator sets", v.Name)
		}
	}
	agent.Env = append(agent.Env, reserved...)
	fillEnv(agent, "TFC_ADDRESS", address)
	scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	fillMount(spec, "headland-tmp", "/tmp", scratch)
	if fillEnv(agent, "TFC_AGENT_DATA_DIR", dataDir) {
		fillMount(spec, "headland-data", dataDir, scratch)
	}
	if len(secret.Data[caKey]) > 0 && fillEnv(agent, "HEADLAND_CA_FILE", path.Join(caDir, caKey)) {
		fillMount(spec, "headland-ca", caDir, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
			SecretName: secret.Name, Items: []corev1.KeyToPath{{Key: caKey, Path: caKey}},
		}})
	}

	// A pod that has one job may get it at any moment.
	if protect(pod, single); single {
		pod.Annotations[singleKey] = "true"
	}
	text, err := json.Marshal(pod)
	pod.Annotations[revisionKey] = fmt.Sprintf("%.8x", sha256.Sum256(slices.Concat(text, []byte(secret.Annotations[fingerprintKey]), secret.Data[caKey])))
	return pod, err
}

// readTemplate returns a template with exactly one container.
func readTemplate(pool *v1alpha1.AgentPool) (template corev1.PodTemplateSpec, err error) {
	if raw := pool.Spec.Template; raw != nil {
		unknown, err := strict.UnmarshalStrict(raw.Raw, &template)
		if err := cmp.Or(err, errors.Join(unknown...)); err != nil {
			return template, err
		}
	}
	spec := &template.Spec
	if len(spec.Containers) == 0 {
		spec.Containers = make([]corev1.Container, 1)
	}
	line := slices.Concat(spec.Containers[0].Command, spec.Containers[0].Args)
	switch flag := slices.IndexFunc(line, reservedFlag.MatchString); {
	case len(spec.Containers) > 1:
		err = errors.New("a second container would keep the pod from ending: move it to initContainers, with restartPolicy: Always")
	case spec.RestartPolicy != "" && spec.RestartPolicy != corev1.RestartPolicyNever:
		err = errors.New("restartPolicy can only be Never, since a pod that ends is replaced")
	case flag >= 0:
		err = fmt.Errorf("remove the flag --%s, which the operator sets", reservedFlag.FindStringSubmatch(line[flag])[1])
	}
	return template, err
}

// harden fills in what the "restricted" Pod Security Standard asks for, and more.
func harden(spec *corev1.PodSpec, agent *corev1.Container) {
	fill(&spec.AutomountServiceAccountToken, spec.ServiceAccountName != "")
	fill(&spec.EnableServiceLinks, false) // a Service named headland would set HEADLAND_* variables
	pod := fill(&spec.SecurityContext, corev1.PodSecurityContext{})
	if *fill(&pod.RunAsNonRoot, true) {
		fill(&pod.RunAsUser, user)
		fill(&pod.RunAsGroup, user)
		fill(&pod.FSGroup, user)
	}
	fill(&pod.SeccompProfile, corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault})
	container := fill(&agent.SecurityContext, corev1.SecurityContext{})
	fill(&container.ReadOnlyRootFilesystem, true)
	fill(&container.AllowPrivilegeEscalation, false)
	fill(&container.Capabilities, corev1.Capabilities{Drop: []corev1.Capability{"ALL"}})
}

func gracePeriod(spec *corev1.PodSpec) time.Duration {
	if spec.TerminationGracePeriodSeconds == nil {
		return defaultGrace
	}
	return time.Duration(*spec.TerminationGracePeriodSeconds) * time.Second
}

// fill sets a field that is nil, and returns it.
func fill[T any](field **T, value T) *T {
	if *field == nil {
		*field = &value
	}
	return *field
}

func hasEnv(c *corev1.Container, name string) bool {
	return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == name })
}

// fillEnv reports whether the template left the variable to it.
func fillEnv(c *corev1.Container, name, value string) bool {
	if hasEnv(c, name) {
		return false
	}
	c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: value})
	return true
}

func fillMount(spec *corev1.PodSpec, name, dir string, source corev1.VolumeSource) {
	agent := &spec.Containers[0]
	if !slices.ContainsFunc(agent.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == dir }) {
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
		agent.VolumeMounts = append(agent.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: dir})
	}
}

func merged(under, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}
