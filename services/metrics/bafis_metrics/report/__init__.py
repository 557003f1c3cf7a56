"""The report: stored results drawn as one offline page, with its figures as files."""
