"""The HTML report of a study: its sections, template and style sheet."""
