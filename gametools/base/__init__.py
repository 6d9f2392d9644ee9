"""What every layer shares: errors, results, reports, progress and safe text."""
