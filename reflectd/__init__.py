"""A local-first memory for coding agents. The command line is the public interface."""

__version__ = "0.1.0"
