triggers:
  issue:
    verify: github
    secretEnv: HOOK_SECRET
    when: 'event == "issues" && body.action == "labeled" && body.label.name == "belay"'
    flow: fix
    inputs: { number: '{{body.issue.number}}', title: '{{body.issue.title}}', text: '{{body.issue.body}}' }
permissions:
  allow: ['http(http://127.0.0.1:9000/*)']
