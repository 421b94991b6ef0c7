"""Bodies to token trees, which the page turns into elements and text nodes without parsing anything."""
