"""Searches a page for the control that has replaced a step's lost one."""
