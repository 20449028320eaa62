"""Types and pure functions. Nothing here touches the database."""
