#!/bin/sh
# Installs pinned programs from conda-forge into .tools/SET, for each SET named.
# It does nothing for a set that is already current, and needs no privileges
# except for chromium, lxd, keystone and registry, which are Debian's.
set -eu

umask 022
# By its real path, so that several checkouts can share one .tools through links.
tools=$(cd "$(dirname "$0")/.." && mkdir -p .tools && cd .tools && pwd -P)

packages() {
	case $1 in
	tofu) echo opentofu=1.11.5 ;;
	terraform) echo terraform=1.15.5 ;;
	old-engines) echo opentofu=1.9.1 terraform=1.3.9 ;;
	terraform-0.13) echo terraform=0.13.7 ;;
	providers) echo terraform-provider-random=3.9.0 terraform-provider-local=2.9.0 terraform-provider-tls=4.3.0 terraform-provider-null=3.3.0 ;;
	postgres) echo postgresql=18.6 ;;
	kubernetes) echo etcd=3.4.16 kubernetes-server=1.34.3 terraform-provider-kubernetes=3.1.0 ;;
	helm) echo kubernetes-helm=4.2.0 ;;
	kubectl) echo kubernetes-client=1.34.3 ;;
	private-providers) echo terraform-provider-helm=3.1.2 terraform-provider-restapi=3.0.0 terraform-provider-openstack=1.31.0 ;;
	old-helm-provider) echo terraform-provider-helm=2.17.0 ;;
	aws) echo terraform-provider-aws=6.46.0 ;;
	moto) echo moto=5.1.22 flask flask-cors ;;
	vault) echo vault=2.0.1 terraform-provider-vault=5.9.0 ;;
	ssh) echo openssh=10.5p1 ;;
	minio) echo minio-server=2025.01.20.14.49.07 ;;
	gitea) echo gitea=1.25.5 ;;
	lint) echo golangci-lint=2.12.2 ;;
	*) return 1 ;;
	esac
}

usage() {
	echo "usage: scripts/tools.sh SET...   (tofu, terraform, old-engines, terraform-0.13, providers, postgres, kubernetes, helm, kubectl, private-providers, old-helm-provider, aws, moto, vault, ssh, gitea, minio, lint, chromium, lxd, keystone, registry)" >&2
	exit 2
}

installer() {
	# Shell integration defines these as functions, which a script does not
	# inherit, and leaves the programs' paths in MAMBA_EXE and CONDA_EXE.
	for program in micromamba mamba "${MAMBA_EXE:-}" conda "${CONDA_EXE:-}"; do
		if [ -n "$program" ] && command -v "$program"; then
			return
		fi
	done
	cat >&2 <<-END
		Cannot install $1: none of micromamba, mamba and conda is on PATH.
		Install one of them (with Homebrew: brew install micromamba) and try again.
	END
	return 1
}

# The packages file providers under Terraform's registry. OpenTofu looks under
# its own, and does not follow a symbolic link at that level.
share_providers() {
	from=$1/plugins/registry.terraform.io
	to=$1/plugins/registry.opentofu.org
	[ -d "$from" ] || return 0
	rm -rf "$to"
	cp -Rl "$from" "$to" 2>/dev/null || { rm -rf "$to" && cp -R "$from" "$to"; }
}

# PostgreSQL and Gitea refuse root, so root's tests run them as nobody. If nobody
# cannot enter the checkout (beneath /root, say), they are installed outside, and
# .tools/SET is a link.
prefix_for() {
	if { [ "$1" = postgres ] || [ "$1" = gitea ]; } && [ "$(id -u)" = 0 ] && ! open_to_all "$tools"; then
		echo "/var/cache/headland-tools/$1"
	else
		echo "$tools/$1"
	fi
}

open_to_all() {
	[ "$1" = / ] || { [ -n "$(find "$1" -prune -perm -001)" ] && open_to_all "$(dirname "$1")"; }
}

# install_debian PROGRAM PACKAGE... leaves a program that is there alone. Debian
# keeps only the newest build of a package, so a version is pinned no further
# than its security updates allow, and Chromium's not at all.
install_debian() {
	program=$1
	shift
	command -v "$program" >/dev/null && return
	if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
		echo "\`$program\` is needed on PATH (on Debian 12: sudo apt-get install $*)." >&2
		return 1
	fi
	echo "Installing Debian's $*" >&2
	apt-get update -qq >&2
	DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

install_set() {
	prefix=$(prefix_for "$1")
	wanted=$(packages "$1") || usage
	# An installed package holds its absolute path, so a moved checkout is stale too.
	stamp="$wanted in $prefix"
	if [ "$(cat "$prefix/.installed" 2>/dev/null)" != "$stamp" ]; then
		program=$(installer "$wanted")
		echo "Installing $wanted into $prefix" >&2
		rm -rf "$prefix"
		# shellcheck disable=SC2086 # one argument for each package
		"$program" create --yes --quiet --prefix "$prefix" -c conda-forge --override-channels $wanted >&2
		share_providers "$prefix"
		echo "$stamp" >"$prefix/.installed"
	fi
	if [ "$prefix" != "$tools/$1" ]; then
		rm -rf "${tools:?}/$1"
		ln -s "$prefix" "$tools/$1"
	fi
}

[ $# -gt 0 ] || usage
for name; do
	case $name in
	chromium) install_debian chromium chromium fonts-inter fonts-jetbrains-mono ;;
	lxd)
		install_debian lxd 'lxd=5.0.*' 'lxd-client=5.0.*'
		install_debian busybox busybox-static
		;;
	keystone) install_debian keystone-manage 'keystone=2:22.*' ;;
	registry) install_debian docker-registry 'docker-registry=2.8.*' ;;
	*) install_set "$name" ;;
	esac
done
