"""Input validation, diagnostics, text formatting, group labels, atomic writes, thread limits and Numba caching."""
