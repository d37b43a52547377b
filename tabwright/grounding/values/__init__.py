"""Numbers, dates, times and units, as documents in many languages write them."""
