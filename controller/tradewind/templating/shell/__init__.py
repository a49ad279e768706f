"""Puts values into a shell script so that the shell takes them as text."""
