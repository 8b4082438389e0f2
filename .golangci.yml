version: "2"

run:
  build-tags: [browser, checksql, dynamodb, upgrade]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # These two keep the package boundaries that docs/architecture.md describes.
    depguard:
      rules:
        no-io:
          files: ["**/bqsync/table/*.go", "**/bqsync/plan/*.go", "**/bqsync/exportshape/*.go", "**/bqsync/stamp/*.go", "**/bqsync/fingerprint/*.go", "**/bqsync/configfile/*.go", "**/bqsync/erase/choose.go", "**/bqsync/erase/decide.go", "**/bqsync/erase/report.go"]
          deny:
            - {pkg: context, desc: decisions do no I/O}
        below-the-service:
          files: ["**/bqsync/*/*.go", "**/bqsync/*/*/*.go", "!$test"]
          deny:
            - {pkg: github.com/kindsync/kindsync/internal/bqsync$, desc: only the layers above reach the whole service}
            - {pkg: github.com/kindsync/kindsync/internal/bqsync/engine, desc: declare an interface for the part that you need}
            - {pkg: github.com/kindsync/kindsync/internal/httpapi, desc: imports point one way}
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^plan\.(Full|KeysInRange|OneEntity|Incremental|Live|Verify|Repair|EveryKind|Erasing|Comparing|Request\.(ForceFull|Rebuild|Verify|Deep|Repair|Live))$
          msg: only plan and the parameter parser know modes; read the Plan
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path: '/plan/|/syncparams/|admin/format\.go|_test\.go'}

formatters:
  enable: [gofmt]
