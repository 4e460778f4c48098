"""Reads a spreadsheet or a CSV file as rows of params."""
