triggers:
  push:
    verify: github
    secretEnv: HOOK_SECRET
    when: 'event == "push" && body.ref == "refs/heads/main"'
    flow: deploy
    inputs: { env: prod, sha: '{{body.after}}' }
tokens:
  ana: { tokenEnv: ANA_TOKEN, role: approver }
  bo: { tokenEnv: BO_TOKEN, role: approver }
permissions:
  allow: ['http(http://127.0.0.1:9000/*)']
