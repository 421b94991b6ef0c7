"""What runfall serves: the HTTP routes, the WebSocket, the page, and the security checks on all three."""
