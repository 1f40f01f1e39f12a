version: "2"

run:
  build-tags: [dist, puppetserver]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - funlen
    - nolintlint
    - usestdlibvars
  settings:
    funlen:
      lines: 60
      statements: 50
    # The import rules of docs/architecture.md.
    depguard:
      rules:
        graph:
          list-mode: lax
          files: ["**/graph/*.go", "!$test"]
          deny: &ours
            - pkg: github.com/tend/tend
              desc: see the import rules in docs/architecture.md
        tools:
          list-mode: lax
          files: ["**/internal/{atomicfile,broadcast,embedded,facts,git,private,proc,schema,seal,secret,suggest,unicodepath,unixsock,wait,watch}/*.go", "!$test"]
          allow:
            - github.com/tend/tend/internal/atomicfile
            - github.com/tend/tend/internal/private
            - github.com/tend/tend/internal/proc
            - github.com/tend/tend/internal/schema
            - github.com/tend/tend/internal/suggest
            - github.com/tend/tend/internal/unicodepath
            - github.com/tend/tend/internal/wait
          deny: *ours
        etcd:
          list-mode: lax
          files: ["**/etcd/**.go", "!$test"]
          allow:
            - github.com/tend/tend/etcd
            - github.com/tend/tend/internal
          deny: *ours
        engine:
          list-mode: lax
          files: ["**/engine/**.go", "!$test"]
          allow:
            - github.com/tend/tend/engine
            - github.com/tend/tend/graph
            - github.com/tend/tend/internal
          deny: *ours
        scheduler:
          list-mode: strict
          files: ["**/engine/internal/sched/*.go", "!$test"]
          allow: [cmp, slices, time]
        lang:
          list-mode: lax
          files: ["**/lang/**.go", "!$test"]
          allow:
            - github.com/tend/tend/engine
            - github.com/tend/tend/graph
            - github.com/tend/tend/internal
            - github.com/tend/tend/lang
          deny: *ours
        deploy:
          list-mode: lax
          files: ["**/deploy/**.go", "!$test"]
          deny:
            - pkg: github.com/tend/tend/agent
              desc: see the import rules in docs/architecture.md
            - pkg: github.com/tend/tend/resources
              desc: see the import rules in docs/architecture.md
        resources:
          list-mode: lax
          files: ["**/resources/**.go", "!**/internal/{conformance,hosttest}/*.go", "!$test"]
          allow:
            - github.com/tend/tend/engine
            - github.com/tend/tend/etcd
            - github.com/tend/tend/internal
            - github.com/tend/tend/resources
          deny: *ours
        renderers:
          list-mode: lax
          files: ["**/internal/{diagram,history,monitor,status,reference,render}/*.go", "!$test"]
          allow:
            - github.com/tend/tend/engine
            - github.com/tend/tend/graph
            - github.com/tend/tend/internal
          deny: *ours
  exclusions:
    rules:
      # Tables of cases and of functions are long, and simple.
      - path: _test\.go
        linters: [funlen]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
