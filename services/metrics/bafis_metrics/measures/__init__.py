"""What an audit measures. `table.py` lists every measure."""
