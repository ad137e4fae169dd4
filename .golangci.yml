version: "2"

run:
  build-tags: [integration, release]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        broker:
          files: ["**/broker/**", "!$test"]
          deny:
            - pkg: github.com/logchute/logchute/connect
              desc: the broker knows nothing of the runtime or its connectors
            - pkg: github.com/logchute/logchute/plugins
              desc: the broker knows nothing of plugins
        connect:
          files: ["**/connect/**", "!$test"]
          deny:
            - pkg: github.com/logchute/logchute/broker
              desc: the runtime reaches the log only as a Kafka client
            - pkg: github.com/logchute/logchute/connectors
              desc: cmd/logchute hands the connectors to the runtime
        connectors:
          files: ["**/connectors/**", "!$test"]
          deny:
            - pkg: github.com/logchute/logchute/broker
              desc: connectors see only plugins/sdk
            - pkg: github.com/logchute/logchute/connect$
              desc: connectors see only plugins/sdk
            - pkg: github.com/logchute/logchute/connect/
              desc: connectors see only plugins/sdk
            - pkg: github.com/xitongsys/parquet-go/writer
              desc: its statistics are wrong; write through connectors/internal/parquetfile
        sdk:
          files: ["**/plugins/sdk/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        state-machines:
          files:
            - "**/broker/internal/{meta,controller,replica,group,txn}/**"
            - "!$test"
          deny:
            - {pkg: os, desc: state machines do no I/O}
            - {pkg: net$, desc: state machines do no I/O}
            - {pkg: sync, desc: state machines run on their caller's goroutine}
            - {pkg: context, desc: state machines never block}
            - {pkg: crypto/rand, desc: state machines take their randomness from the caller}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/logchute/logchute]
