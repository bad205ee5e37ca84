"""Turns a task into stored runs: the planner's steps, and the cards of the board."""
