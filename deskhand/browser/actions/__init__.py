"""The playbook verbs that act on a page (open, click, fill, select and others), with their in-page code."""
