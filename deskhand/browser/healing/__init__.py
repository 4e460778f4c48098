"""The browser's part of healing: searches a page for the control that replaced a step's missing one."""
