"""The verbs of ../helper that need sockets."""
