description: Roll a commit over the hosts, once CI is green and two people agree.
inputs:
  env: { type: string, enum: [staging, prod] }
  sha: { type: string, pattern: '^[0-9a-f]{7,40}$' }
concurrency: { key: 'deploy-{{inputs.env}}' }
steps:
  - id: ci
    type: tool
    tool: http
    args: { url: 'http://127.0.0.1:9000/ci/{{inputs.sha}}' }
    until: steps.ci.output.body == "green"
    every: 200ms
    maxIterations: 60

  - { id: ok, type: approval, deps: [ci], quorum: 2, message: 'Deploy {{inputs.sha}} to {{inputs.env}}?' }

  - id: roll
    type: group
    deps: [ok]
    forEach: [a, b, c]
    maxParallel: 1
    failFast: true
    steps:
      - id: push
        type: bash
        network: ['127.0.0.1:9000']
        # The host answers with the version that it ran before.
        command: curl -fsS http://127.0.0.1:9000/deploy/{{item}} -d {{inputs.sha}}
        retries: 3
        backoff: 200ms
        undo: curl -fsS http://127.0.0.1:9000/roll-back/{{item}} -d {{push}}
      - { id: soak, type: wait, deps: [push], duration: 200ms }
      - {
          id: smoke,
          type: flow,
          deps: [soak],
          flow: smoke,
          inputs: { host: '{{item}}', sha: '{{inputs.sha}}' },
        }

finally:
  - id: page
    type: bash
    when: run.status == "failed"
    network: ['127.0.0.1:9000']
    command: curl -fsS http://127.0.0.1:9000/page --data-raw "{{inputs.sha}} failed at {{run.error.step}}"
