"""One background process for each project: grants, prompts, commands and the audit log."""
