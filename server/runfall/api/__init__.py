"""What runfall serves: the HTTP routes, the WebSocket, the page, and the guard before them all."""
