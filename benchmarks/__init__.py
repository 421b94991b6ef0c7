"""Measures a real `runfall serve` against its targets. docs/performance.md has the method."""
