"""The HTTPS server to which agents and training code report."""
