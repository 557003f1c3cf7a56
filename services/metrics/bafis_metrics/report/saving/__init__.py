"""What a paper takes from the report: tables as CSV and LaTeX, and the methods paragraph."""
