"""Serves some of Dietrich's commands to another agent, over the Model Context Protocol."""
