"""The outside programs: coding agents, the tools of each language, forges and sandboxes."""
