"""Any attribute of an audit, split by any factors."""
