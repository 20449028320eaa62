"""Usage events, and the strengths that follow from them."""
