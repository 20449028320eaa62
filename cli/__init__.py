"""The command line: a thin client of the daemon's socket."""

# After a Python, these run the command line. -P keeps the working directory's modules from being imported.
AS_MODULE = ("-P", "-m", "reflectd.cli")
