"""The commands that call the API, a module for each subject."""
