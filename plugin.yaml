name: nurse
version: 0.1.0
description: See every pm2 and systemd service, learn why one died, and repair it under guards.
python_dependencies:
  - attrs>=23.2,<27
provides_tools:
  - service_list
  - service_triage
  - service_repair
provides_hooks:
  - pre_llm_call
  - pre_tool_call
  - post_tool_call
