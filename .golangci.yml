version: "2"

run:
  timeout: 10m

linters:
  default: none
  enable:
    - depguard
    - errcheck
    - errorlint
    - exhaustive
    - ineffassign
    - nolintlint
    - revive
    - sqlclosecheck
    - staticcheck
    - unused

  settings:
    # Imports point down: transport -> control -> platform. Tests may wire any layers together.
    depguard:
      rules:
        platform:
          list-mode: lax
          files: ["**/internal/platform/**", "!$test", "!**/dbtest/**"]
          allow:
            - github.com/headland-iac/headland/internal/platform
          deny:
            - pkg: github.com/headland-iac/headland/internal
              desc: platform knows nothing of the layers above it
        control:
          list-mode: lax
          files: ["**/internal/control/**", "!$test"]
          allow:
            - github.com/headland-iac/headland/internal/agentproto
          deny:
            - pkg: github.com/headland-iac/headland/internal/transport
              desc: transport calls control, never the reverse
            - pkg: github.com/headland-iac/headland/internal/agent
              desc: control reaches agents only through agentproto
            - pkg: github.com/headland-iac/headland/internal/server
              desc: server does the wiring, and nothing below imports it
            - pkg: github.com/headland-iac/headland/internal/cli
              desc: cli holds the commands, and nothing below imports it
        agent:
          list-mode: lax
          files: ["**/internal/agent/**", "**/internal/agentproto/**", "!$test"]
          deny:
            - pkg: github.com/headland-iac/headland/internal/control
              desc: an agent knows the server only through agentproto
            - pkg: github.com/headland-iac/headland/internal/transport
              desc: an agent knows the server only through agentproto
            - pkg: github.com/headland-iac/headland/internal/platform/db
              desc: an agent has no database
        operator:
          list-mode: lax
          files: ["**/internal/operator/**", "**/api/**", "!$test"]
          deny:
            - pkg: github.com/headland-iac/headland/internal/control
              desc: the operator knows the server only through its public API
            - pkg: github.com/headland-iac/headland/internal/transport
              desc: the operator knows the server only through its public API
        kubernetes:
          list-mode: lax
          files: ["**/internal/**", "**/cmd/headland/**", "!**/internal/operator/**"]
          deny:
            - pkg: k8s.io
              desc: it would slow every start of headland, and there are four in a run
            - pkg: sigs.k8s.io
              desc: it would slow every start of headland, and there are four in a run

    exhaustive:
      default-signifies-exhaustive: true
      check: [switch]

    nolintlint:
      require-explanation: true
      require-specific: true

    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments: [{ allow-types-before: "*testing.T,testing.TB" }]
        - name: context-keys-type
        - name: dot-imports
        - name: early-return
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disable-stuttering-check]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-equal
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming

  exclusions:
    presets:
      # Unchecked Close, Flush, Print and Remove.
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofumpt
