description: Fix an issue in a private copy, have the fix reviewed and, once approved, open a pull request.
inputs:
  number: { type: integer }
  title: { type: string }
  text: { type: string, default: '' }
isolate: true
apply: never
budget: { usd: 1 }
steps:
  - id: work
    type: group
    until: steps.review.output.passed
    maxIterations: 3
    output: { rounds: '{{iteration}}', tests: '{{test}}', review: '{{review.comment}}' }
    steps:
      - id: fix
        type: agent
        tools: [read_file, write_file]
        prompt: |
          Fix this issue: {{inputs.title}}
          {{inputs.text}}
          The last review, if there was one: {{previous}}
      - id: test
        type: bash
        deps: [fix]
        effect: read
        command: set -o pipefail; node --test --test-reporter=tap | grep -E '^# (pass|fail)' | cut -c3- | xargs
      - { id: diff, type: bash, deps: [fix], effect: read, command: git diff }
      - id: review
        type: agent
        model: capable
        readonly: true
        prompt: |
          Review this fix of the issue "{{inputs.title}}". Its tests: {{test}}
          {{diff}}
        outputSchema:
          type: object
          properties: { passed: { type: boolean }, comment: { type: string } }
          required: [passed, comment]

  - {
      id: ok,
      type: approval,
      message: 'Open a pull request for #{{inputs.number}}? The review: {{work.review}}',
    }

  - id: commit
    type: bash
    deps: [ok]
    command: git add -A && git -c user.name=Belay -c user.email=belay@example.com commit -qm {{inputs.title}}

  - id: push
    type: bash
    deps: [commit]
    effect: idempotent
    network: ['127.0.0.1:9000']
    command: git push -q http://127.0.0.1:9000/slug.git HEAD:refs/heads/issue-{{inputs.number}}

  - id: open
    type: tool
    tool: http
    deps: [push]
    secrets: [FORGE_TOKEN]
    args:
      method: POST
      url: http://127.0.0.1:9000/repos/example/slug/pulls
      headers: { Authorization: 'Bearer ${FORGE_TOKEN}' }
      body:
        base: main
        head: 'issue-{{inputs.number}}'
        title: '{{inputs.title}}'
        body: |
          Closes #{{inputs.number}}.
          Tests: {{work.tests}}
          Review {{work.rounds}}: {{work.review}}
          Approved by {{ok.by}}.
          Cost: {{run.usage.usd}} USD for {{run.usage.modelCalls}} model calls.
output: '{{open.body.html_url}}'
