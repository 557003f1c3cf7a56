"""An audit, from a request to stored results and a report."""
