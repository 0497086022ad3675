"""The agent's file tools, which open only what they have checked."""
