"""What wording alone can tell: standing instructions, requests, and how a failed command was cured."""
