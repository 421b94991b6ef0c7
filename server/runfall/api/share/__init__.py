"""A session or a run as one HTML file: the page's own code, with the answers that it would ask for."""
