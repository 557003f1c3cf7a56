"""The explorer: the images behind the figures of an audit."""
