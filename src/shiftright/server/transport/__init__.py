"""HTTP itself: connections, bodies in and out, error responses, and a thread per request."""
