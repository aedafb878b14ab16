"""report.html: what a result holds, as one page."""
