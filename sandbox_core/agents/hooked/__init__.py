"""What the agents share that call Sandgate through a hook and a shell of its own. See docs/agents.md."""
