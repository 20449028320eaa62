"""Working with an agent during a conversation: giving it lessons, stopping commands, and learning as it goes.

`responder` dispatches hook events, and `mcp_tools` answers the agent's own calls.
"""
