// Package kubelet stands in for a scheduler and a node. It runs the first
// container of each pod as a process, once, and reports as a kubelet would.
//
// Nothing is isolated, and no image, probe, limit or security context is heeded.
// Volumes are directories, and paths in arguments and variables are led to them.
package kubelet

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/headland-iac/headland/e2e/lab"
)

// Config says which pods to run, and what their images would hold.
type Config struct {
	Client    kubernetes.Interface
	Namespace string
	// Selector narrows the pods by their labels.
	Selector string
	// Entrypoint is for a container with no command.
	Entrypoint []string
	// Env is added to that of every container, and wins.
	Env []string
}

// A Kubelet runs pods until its test ends.
type Kubelet struct {
	Config
	dir     string
	baseEnv []string
	running sync.WaitGroup
	// deleted has a channel for each pod that was seen, which takes its grace period.
	deleted map[types.UID]chan time.Duration
}

// Start begins to run pods. Commands are found beside the binary under test.
func Start(t testing.TB, config Config) *Kubelet {
	t.Helper()
	k := &Kubelet{Config: config, dir: lab.TempDir(t), deleted: map[types.UID]chan time.Duration{}}
	k.baseEnv = lab.Environment(t, lab.TempDir(t), "")
	k.running.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); t.Context().Err() == nil; <-tick {
			k.sync(t.Context())
		}
	})
	t.Cleanup(func() {
		k.running.Wait()
		if t.Failed() {
			t.Logf("the output of pods is in %s", k.dir)
		}
	})
	return k
}

// Output returns what a pod has printed so far.
func (k *Kubelet) Output(pod string) string {
	output, _ := os.ReadFile(k.logFile(pod)) // it may not have started
	return string(output)
}

func (k *Kubelet) logFile(pod string) string { return filepath.Join(k.dir, pod+".log") }

func (k *Kubelet) sync(ctx context.Context) {
	pods, err := k.Client.CoreV1().Pods(k.Namespace).List(ctx, metav1.ListOptions{LabelSelector: k.Selector})
	if err != nil {
		return
	}
	for _, pod := range pods.Items {
		deleted, seen := k.deleted[pod.UID]
		if !seen {
			deleted = make(chan time.Duration, 1)
			k.deleted[pod.UID] = deleted
			k.running.Go(func() { k.run(ctx, &pod, deleted) })
		}
		if pod.DeletionGracePeriodSeconds != nil && len(deleted) == 0 {
			deleted <- time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		}
	}
}

// run sees a pod through. Any call may find the pod gone, which is no fault.
func (k *Kubelet) run(ctx context.Context, pod *corev1.Pod, deleted <-chan time.Duration) {
	pods := k.Client.CoreV1().Pods(pod.Namespace)
	// The API server removes a pod that has no node at once.
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: "lab"}}
	if pods.Bind(ctx, binding, metav1.CreateOptions{}) != nil {
		return
	}
	if cmd := k.start(ctx, pod, deleted); cmd != nil {
		k.report(ctx, pod, corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}})
		ended := &corev1.ContainerStateTerminated{ExitCode: wait(ctx, cmd, deleted), Reason: "Completed", FinishedAt: metav1.Now()}
		phase := corev1.PodSucceeded
		if ended.ExitCode != 0 {
			output := k.Output(pod.Name)
			phase, ended.Reason, ended.Message = corev1.PodFailed, "Error", output[max(0, len(output)-2048):]
		}
		k.report(ctx, pod, phase, corev1.ContainerState{Terminated: ended})
	}
	select {
	case <-deleted:
		_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	case <-ctx.Done():
	}
}

// start tries until the pod has all that it needs. It returns nil if the pod goes first.
func (k *Kubelet) start(ctx context.Context, pod *corev1.Pod, deleted <-chan time.Duration) *exec.Cmd {
	for {
		cmd, err := k.launch(ctx, pod)
		if err == nil {
			return cmd
		}
		k.report(ctx, pod, corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()}})
		select {
		case <-time.After(250 * time.Millisecond):
		case <-deleted:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (k *Kubelet) launch(ctx context.Context, pod *corev1.Pod) (*exec.Cmd, error) {
	cmd, err := k.command(ctx, pod)
	if err != nil {
		return nil, err
	}
	output, err := os.Create(k.logFile(pod.Name))
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	return cmd, cmd.Start()
}

// wait returns the exit code of a process, which it stops if its pod is deleted.
func wait(ctx context.Context, cmd *exec.Cmd, deleted <-chan time.Duration) int32 {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	var overdue <-chan time.Time
	for over := ctx.Done(); ; {
		select {
		case grace := <-deleted:
			_ = cmd.Process.Signal(syscall.SIGTERM) // it may just have ended
			deleted, overdue = nil, time.After(grace)
		case <-overdue:
			_ = cmd.Process.Kill()
		case <-over:
			_, over = cmd.Process.Kill(), nil
		case err := <-exited:
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				return int32(exit.ExitCode()) //nolint:gosec // at most 255
			}
			return 0
		}
	}
}

func (k *Kubelet) report(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) {
	pods, container, ready := k.Client.CoreV1().Pods(pod.Namespace), pod.Spec.Containers[0], corev1.ConditionFalse
	if state.Running != nil {
		ready = corev1.ConditionTrue
	}
	_ = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil || current.UID != pod.UID {
			return err
		}
		current.Status.Phase, current.Status.Conditions = phase, []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
		current.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, Image: container.Image, Ready: state.Running != nil, State: state}}
		_, err = pods.UpdateStatus(ctx, current, metav1.UpdateOptions{})
		return err
	})
}
