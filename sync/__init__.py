"""Membership, pairing, discovery and replication of the record log."""
