"""The logic about lessons that several features share: storing candidates, scope, triggers, review and rendering."""
