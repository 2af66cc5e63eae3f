"""Findings and audits, as text, JSON, Markdown and SARIF."""
