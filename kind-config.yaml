# The development cluster where Docker runs; `make cluster` creates it.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
kubeadmConfigPatches:
  # Fan-out tests and benchmarks need more than the default 110 Pods on the one node.
  - |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    maxPods: 250
