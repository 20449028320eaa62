"""The indexes over lessons: full text, keywords, vectors and entities."""
