"""The database: tables, and connections that are safe to share between processes."""
