#!/bin/sh
# start: runs bin/headland with its data in .demo/, applies examples/hello through
#        it with OpenTofu, and leaves it running with a second run to approve in
#        the browser. PORT sets the first port to try.
# stop:  stops it, and keeps the data.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd -P)
demo=$root/.demo
ca=$demo/data/tls/ca.pem

# On macOS, OpenTofu trusts only the keychain, which a demo should not alter.
if [ "$(uname)" = Darwin ]; then scheme=http; else scheme=https; fi

fail() {
	echo "demo: $*" >&2
	exit 1
}

# The command line is checked because a process ID can be used again.
running() {
	[ -f "$demo/pid" ] || return 1
	pid=$(cat "$demo/pid")
	{ tr '\0' ' ' <"/proc/$pid/cmdline" || ps -ww -o args= -p "$pid"; } 2>/dev/null | grep -qF -- "--data-dir $demo/data"
}

stopped() { ! running; }

# within_a_minute COMMAND... repeats the command until it succeeds.
within_a_minute() {
	tries=600
	until "$@"; do
		[ $((tries -= 1)) -gt 0 ] || return 1
		sleep 0.1
	done
}

stop_server() {
	if running; then
		kill "$pid"
		within_a_minute stopped || fail "the server (process $pid) did not stop"
	fi
	rm -f "$demo/pid"
}

listening() { grep -q 'msg=listening' "$demo/server.log"; }

settled() { listening || ! kill -0 "$server" 2>/dev/null; }

# try_port PORT fails if the port is taken, and exits on any other trouble.
try_port() {
	host=127.0.0.1:$1
	set -- --data-dir "$demo/data" --listen "$host" --url "$scheme://$host" --log-format text --log-level info
	[ $scheme = https ] || set -- "$@" --plain-http
	: >"$demo/server.log"
	HEADLAND_ADMIN_TOKEN=$token nohup "$root/bin/headland" server "$@" >>"$demo/server.log" 2>&1 </dev/null &
	server=$!
	echo $server >"$demo/pid"
	if within_a_minute settled && listening; then
		return 0
	fi
	grep -q 'already in use' "$demo/server.log" || fail "the server did not start:
$(cat "$demo/server.log")"
	return 1
}

start_server() {
	first=${PORT:-8443}
	port=$first
	until try_port "$port"; do
		[ $((port += 1)) -lt $((first + 20)) ] || fail "ports $first to $((port - 1)) are all taken; set PORT"
	done
}

# api PATH [CURL ARGUMENT...] keeps the token off the command line.
api() {
	path=$1
	shift
	[ $scheme = http ] || set -- "$@" --cacert "$ca"
	echo "Authorization: Bearer $token" | curl --silent --show-error --fail --noproxy '*' --output /dev/null \
		--header @- --header 'Content-Type: application/vnd.api+json' "$@" "$scheme://$host/api/v2/$path"
}

create_organization() {
	api organizations/demo 2>/dev/null ||
		api organizations --data '{"data": {"type": "organizations", "attributes": {"name": "demo", "email": "demo@example.com"}}}'
}

write_client_files() {
	mkdir -p "$demo/hello"
	cp "$root"/examples/hello/*.tf "$demo/hello"
	# It remembers the address, which may have changed.
	rm -rf "$demo/hello/.terraform"
	cat >"$demo/hello/cloud.tf" <<END
terraform {
  cloud {
    hostname     = "$host"
    organization = "demo"
    workspaces {
      name = "hello"
    }
  }
}
END

	cat >"$demo/cli.tfrc" <<END
credentials "$host" {
  token = "$token"
}
END
	[ $scheme = https ] || cat >>"$demo/cli.tfrc" <<END
host "$host" {
  services = { "tfe.v2" = "http://$host/api/v2/", "tfe.v2.1" = "http://$host/api/v2/" }
}
END

	cat >"$demo/env" <<END
export PATH="$root/bin:$(dirname "$(command -v tofu)"):\$PATH"
export TF_CLI_CONFIG_FILE="$demo/cli.tfrc"
export HEADLAND_ADDRESS="$scheme://$host"
export HEADLAND_TOKEN="$token"
END
	[ $scheme = http ] || echo "export SSL_CERT_FILE=\"$ca\"" >>"$demo/env"
}

# link_to_a_plan makes a saved plan, which holds up no other run, and prints a link that opens it.
link_to_a_plan() (
	# shellcheck source=/dev/null
	. "$demo/env"
	cd "$demo/hello"
	tofu plan -out=next.tfplan -var name=Headland -var replicas=3 >&2
	run=$(grep -o 'run-[0-9A-Za-z]*' next.tfplan)
	rm next.tfplan
	echo "$(headland admin link --data-dir "$demo/data")?next=/app/demo/hello/runs/$run"
)

start() {
	command -v curl >/dev/null || fail "curl is needed, and is not on PATH"
	if ! command -v tofu >/dev/null; then
		"$root/scripts/tools.sh" tofu
		PATH=$root/.tools/tofu/bin:$PATH
	fi

	umask 077
	mkdir -p "$demo"
	[ -s "$demo/token" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$demo/token"
	token=$(cat "$demo/token")

	# A server left by an earlier demo may be an earlier build.
	stop_server
	start_server
	create_organization
	write_client_files
	(
		# shellcheck source=/dev/null
		. "$demo/env"
		cd "$demo/hello"
		tofu init -input=false
		tofu apply -auto-approve
	)
	link=$(link_to_a_plan)

	cat <<END

Headland has applied examples/hello in the workspace demo/hello, and a second
plan waits for you. This link signs you in once, and opens it:

  $link

Your browser will warn of the certificate, which is from the server's own authority.
For another link, run: bin/headland admin link --data-dir .demo/data

To go on in a terminal, in a shell that you can spare:

  . .demo/env
  tofu -chdir=.demo/hello apply -var name=you
  headland run examples/hello --workspace demo/hello

Its log is .demo/server.log, and the administrator's token is in .demo/token.
Stop it with \`make demo-stop\`. To start afresh, then remove .demo.
END
}

case ${1:-} in
start) start ;;
stop)
	stop_server
	echo "The demo server is stopped. Its data is kept in .demo."
	;;
*) fail "usage: scripts/demo.sh start|stop" ;;
esac
