"""The inventory, leases on its devices, and recovery from their mishaps."""
