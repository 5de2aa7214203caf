"""`python -m agent_nurse` is the `nurse` command."""

from .adapters.cli.main import main

raise SystemExit(main())
