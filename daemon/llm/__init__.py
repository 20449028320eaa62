"""Calling a language model, within the daily caps.

Callers use `client.LlmClient`. Behind it is a backend: an OpenAI-compatible server, or a coding agent run headless.
"""
