"""Where rows go, other than to subscribers."""
