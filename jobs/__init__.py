"""Background work: the queue, and the leases under which workers claim rows."""
