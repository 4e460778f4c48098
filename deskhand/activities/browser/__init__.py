"""The activities that lease a browser and perform a playbook's steps in it."""
