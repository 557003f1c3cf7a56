"""The public results: computed in the background, served as a page, as JSON and as votes."""
