description: Check that a host is healthy and runs a commit.
inputs:
  host: { type: string }
  sha: { type: string }
steps:
  - id: health
    type: tool
    tool: http
    args: { url: 'http://127.0.0.1:9000/health/{{inputs.host}}' }
    accept: ['test {{health.body}} = {{inputs.sha}}']
