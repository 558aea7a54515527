"""What servers say of their own work: from a Prometheus server or saved /metrics pages, to an observation table."""
