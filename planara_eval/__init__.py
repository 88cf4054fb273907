"""The site: settings, the command line, and what joins the apps together."""
