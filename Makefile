# Headland needs no C compiler, and its binary no system library.
export CGO_ENABLED := 0

# What each end-to-end suite needs from scripts/tools.sh.
TOOLS_cli := tofu terraform providers postgres gitea
TOOLS_faults := $(TOOLS_cli) kubernetes ssh minio
TOOLS_cluster := tofu terraform providers postgres minio
TOOLS_vcs := $(TOOLS_cli)
TOOLS_conformance := tofu terraform providers
TOOLS_offline := tofu terraform old-engines terraform-0.13 providers postgres
TOOLS_operator := tofu terraform providers postgres kubernetes helm minio $(if $(QUICK),,aws moto)
TOOLS_connections := tofu terraform providers kubernetes helm kubectl private-providers old-helm-provider lxd registry $(if $(QUICK),,keystone)
TOOLS_guardrails := tofu terraform providers kubernetes kubectl minio $(if $(QUICK),,vault aws)
TOOLS_browser := tofu terraform providers postgres chromium

# What QUICK=1 keeps of the suites that do not fit into CI whole.
QUICK_cluster := ADozenRuns|AnyReplica|EveryEarlier|InstallationMoves
QUICK_vcs := ForgeContract|TwoRegionsApplyAfter|HaltsWhatDependsOnIt
QUICK_offline := NothingToReach|OldestEnginesAreFetched|ALaptopInstalls|APrivateModuleIs|LockFilesAreHonoured
QUICK_operator := FromCreationToDeletion|AFailureIsExplained|ScalesFromZero|ServerAndAgentDoARun
QUICK_connections := EmptyProviderBlocks|TestLXD|ReleasesThatWouldBeLost|ReachTheCLI
QUICK_guardrails := MandatoryPolicy|PolicySetIsTried|DriftInACluster|ClusterAcceptsOneWorkspace|KilledAndResumed|MovesInAndOut|FromMinIO
QUICK_browser := FromTheFirstLink|ReviewingAPlan|UsersTextStaysText|AFailureSaysWhere

SUITE ?= cli
# The test cache cannot see that a suite builds and runs the binary.
E2E := go test -count=1 -timeout=20m

.PHONY: build demo demo-stop test lint generated e2e bench fuzz dist

build:
	go build -o bin/headland ./cmd/headland

demo: build
	@scripts/demo.sh start

demo-stop:
	@scripts/demo.sh stop

test:
	@scripts/tools.sh $(TOOLS_cli)
	go test $$(go list ./... | grep -vE '/(e2e|bench)(/|$$)')
	$(E2E) ./e2e/cli

lint:
	@scripts/tools.sh lint
	go build ./...
	go vet ./...
	.tools/lint/bin/golangci-lint run

# Fails if go.mod, go.sum or a generated file is out of date.
generated:
	@scripts/generated.sh

# make e2e SUITE=cli RUN=SavedPlan. With QUIET=1, only what fails is shown.
e2e:
	$(if $(TOOLS_$(SUITE)),,$(error There is no suite "$(SUITE)"; the suites are: $(patsubst TOOLS_%,%,$(filter TOOLS_%,$(.VARIABLES)))))
	@scripts/tools.sh $(TOOLS_$(SUITE))
	$(E2E) $(if $(QUIET),,-v) -run='$(or $(RUN),$(if $(QUICK),$(QUICK_$(SUITE))))' ./e2e/$(SUITE)

bench:
	@scripts/tools.sh tofu terraform providers postgres kubernetes helm chromium
	@echo "BenchmarkRun: ten terraform_data resources, median of 15 interleaved rounds."
	@echo "  bare-ms      init, plan -out, show -json and apply, on local state"
	@echo "  headland-ms  from POST /api/v2/runs until the run is applied"
	@echo "BenchmarkProvider: the same with the kubernetes provider, from an unpacked mirror and from the agent's warm cache."
	@echo "BenchmarkSize: requests at 1,000 workspaces and 20,000 runs (small), and at ten times that (large)."
	@echo "BenchmarkState: the growth of the server's peak memory while 100 MB of state go up and down. It needs Linux."
	@echo "BenchmarkFleet: from POST /api/v2/runs until one of 10, or of 1,000, idle agents has the job."
	@echo "BenchmarkPage: from navigation until Chromium has painted the page."
	@echo "  first-ms     after a restart of the server, with nothing cached"
	@echo "  median-ms    of 15 later visits"
	@go test -run='^$$' -bench=. -skip='Throughput|IdleMemory' -benchtime=15x ./bench
	@echo "BenchmarkThroughput: 40 runs over 40 workspaces, against the bare commands two at a time."
	@echo "BenchmarkIdleMemory: the server with its database and agent, at rest after ten runs. It needs Linux."
	@go test -run='^$$' -bench='Throughput|IdleMemory' -benchtime=1x ./bench
	@echo "BenchmarkCrowd: 200 Workspace objects, from the first manifest until all are ready. It needs Linux and root."
	@echo "  lag-ms       from the end of a run until its object is ready"
	@go test -run='^$$' -bench=. -benchtime=1x ./e2e/operator

fuzz:
	@scripts/fuzz.sh

dist:
	@scripts/dist.sh
