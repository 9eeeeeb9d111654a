/** Every setting but `isolate` and `hosts` is at its default or commented out. A comment that starts with no capital is a setting. */
export const STARTER_CONFIG = `# Belay's settings. Paths are relative to this file. \`belay doctor\` checks them.

# Each file in this folder is a flow that can be started by name.
flows: ./flows

# The folders that a run may work in. The first is the default.
workspaces: [.]

# A goal works in a private copy, and its changes reach your files once you approve them.
isolate: true

permissions:
  # What calls may change: read_only, workspace_write or full_access.
  mode: workspace_write
  # When a model's call waits for a person: ask, safe or auto.
  approval: safe
  # Rules for single tools and commands.
  # allow: ['bash(npm test*)']
  # deny: ['read_file(.env*)']
  # The hosts that a model's command may reach unasked. For any other it asks by name.
  # For npm and pip: [registry.npmjs.org, pypi.org, files.pythonhosted.org]
  hosts: []

# Limits for every run.
# budget: { usd: 2, duration: 1h }

# Goals and agent steps use a model. \`belay models\` shows which, and why.
# To choose, list the first choice and then its fallbacks.
# models:
#   capable: [local/big]
#   efficient: [local/small]
# providers:
#   local: { adapter: openai-compatible, baseUrl: 'http://127.0.0.1:8080/v1' }

# MCP servers. Their tools are named SERVER__TOOL.
# mcp:
#   files: { command: mcp-server-filesystem, args: [.] }
`;

export const STARTER_FLOW = `# A first flow. It needs no model: belay run --flow hello --input name=Ada
name: hello
description: Greets someone and says what day it is
inputs:
  name: { type: string, default: world }
steps:
  # These two need nothing from each other, so they run at once.
  - id: greeting
    type: bash
    command: echo Hello, {{inputs.name}}
  - id: day
    type: bash
    command: date +%A
  # A reference to a step waits for it, and gives its output.
  - id: message
    type: bash
    command: echo {{greeting}}. It is {{day}}.
output: '{{message}}'
`;
