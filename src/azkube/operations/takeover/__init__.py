"""Carrying on with a cluster that upstream Cluster API and CAPZ have built."""
