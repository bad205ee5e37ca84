"""The data that all packages share. Nothing here runs a program or writes a file."""
