"""A real etcd, kube-apiserver and kube-controller-manager in place of the light API."""
