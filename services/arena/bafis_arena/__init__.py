"""The site on which people vote. Internal."""
