"""The messages between peers and the decisions about them, without sockets."""
