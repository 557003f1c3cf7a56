"""The page on which a person checks a random sample of the instrument's faces."""
