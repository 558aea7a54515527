"""The questions that follow a comparison: break-even, sensitivity, years, diagnosis and portfolios."""
