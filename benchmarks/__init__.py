"""Our speed beside the alternatives'. See docs/performance.md."""
