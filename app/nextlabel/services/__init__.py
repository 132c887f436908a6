"""What the product does, as plain functions on a Session. Callers own the transaction."""
