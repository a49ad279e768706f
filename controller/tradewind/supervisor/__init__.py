"""Runs attempts as processes, on a laptop and in each worker Pod. It needs only Python 3.9's standard library.

It keeps each attempt's outcome and unstored output until the controller has stored them.
"""
