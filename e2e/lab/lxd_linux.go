package lab

import (
	"archive/tar"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/testport"
)

// LXD is a real daemon with one image, busybox. Its containers have no network.
type LXD struct {
	t   testing.TB
	env []string

	Address string // HOST:PORT
}

// StartLXD starts one in SuiteNetwork, which keeps it from the internet that it tries to reach.
func StartLXD(t testing.TB) *LXD {
	t.Helper()
	SuiteNetwork(t)
	// A container's unprivileged root must get at its files, which it could not beneath TempDir.
	dir, err := os.MkdirTemp("", "lab-lxd-")
	Check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	Check(t, os.Chmod(dir, 0o711))
	l := &LXD{t: t, Address: freeAddress(t), env: []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir, "LXD_DIR=" + dir + "/lxd", "LXD_CONF=" + dir + "/lxc"}}
	lxd := systemTool(t, "lxd", "lxd")
	// Its mounts and its containers end with these namespaces, however the test does.
	daemon := Command{Path: systemTool(t, "lxd", "unshare"), Env: l.env, Args: []string{"--mount", "--pid", "--mount-proc", "--kill-child", lxd}}.Start(t)
	Eventually(t, "LXD to be ready", func() bool {
		daemon.mustRun()
		return Command{Path: lxd, Args: []string{"waitready", "--timeout=1"}, Env: l.env}.Run(t).Code == 0
	})
	l.Admin("config", "set", "images.auto_update_interval=0", "core.https_address="+l.Address)
	l.Admin("storage", "create", "default", "dir")
	l.Admin("profile", "device", "add", "default", "root", "disk", "path=/", "pool=default")
	Files{"busybox.tar.gz": string(busyboxImage(t))}.Write(t, dir)
	l.Admin("image", "import", filepath.Join(dir, "busybox.tar.gz"), "--alias=busybox")
	return l
}

func busyboxImage(t testing.TB) []byte {
	t.Helper()
	entries := []Entry{{Name: "rootfs/", Type: tar.TypeDir, Mode: 0o755}}
	for _, dir := range []string{"bin", "sbin", "etc", "dev", "proc", "sys", "root", "tmp"} {
		entries = append(entries, Entry{Name: "rootfs/" + dir + "/", Type: tar.TypeDir, Mode: 0o755})
	}
	entries = append(entries,
		Entry{Name: "rootfs/bin/busybox", Content: ReadFile(t, systemTool(t, "lxd", "busybox")), Mode: 0o755},
		Entry{Name: "rootfs/etc/inittab", Content: "::respawn:/bin/sleep 3600\n"})
	for _, link := range []string{"sbin/init", "bin/sh", "bin/sleep", "bin/hostname"} {
		entries = append(entries, Symlink("rootfs/"+link, "/bin/busybox"))
	}
	machine := Command{Path: systemTool(t, "lxd", "uname"), Args: []string{"-m"}}.Run(t).Stdout
	return Files{"metadata.yaml": "creation_date: 1700000000\narchitecture: " + machine}.Archive(t, entries...)
}

// Admin runs an lxc command that must succeed, over the daemon's own socket.
func (l *LXD) Admin(args ...string) Result {
	l.t.Helper()
	return Command{Path: systemTool(l.t, "lxd", "lxc"), Args: args, Env: l.env}.Run(l.t).Exits(0)
}

// Token makes a trust token. flags are those of `lxc config trust add`.
func (l *LXD) Token(client string, flags ...string) string {
	l.t.Helper()
	return strings.TrimSpace(l.Admin(append([]string{"config", "trust", "add", "--quiet", "--name=" + client}, flags...)...).Stdout)
}

// systemTool returns the path of a program that a set of scripts/tools.sh takes from Debian.
func systemTool(t testing.TB, set, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Fatalf("%s is not installed: run `scripts/tools.sh %s`", program, set)
	}
	return path
}

func freeAddress(t testing.TB) string {
	t.Helper()
	port, err := testport.Free()
	Check(t, err)
	return fmt.Sprint("127.0.0.1:", port)
}

func (p *Process) mustRun() {
	p.t.Helper()
	if !p.running() {
		p.t.Fatalf("%s has exited:\n%s", p.command, excerpt(p.output()))
	}
}
