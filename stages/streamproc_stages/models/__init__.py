"""Networks in plain torch, with no engine imports."""
