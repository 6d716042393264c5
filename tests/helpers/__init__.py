"""What the test files share: dtypes and data, memory layouts, comparisons, gradients, and ways to run code."""
