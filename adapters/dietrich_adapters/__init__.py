"""The outside programs: coding agents, test runners and forges."""
