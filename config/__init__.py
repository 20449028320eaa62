"""Settings and paths. Imports no other part of reflectd."""
