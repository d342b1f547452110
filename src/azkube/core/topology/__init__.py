"""ClusterClass: from a Cluster's topology to the objects that it stands for."""
