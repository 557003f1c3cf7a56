"""Drawing: a sheet, the kinds of chart that go on it, and the files that they become."""
