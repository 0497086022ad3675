"""Reading every config file of a project, as it is at one moment."""
