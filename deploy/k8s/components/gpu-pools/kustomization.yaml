# Puts each GPU service on its pool. Give a pool's nodes the label and the taint bafis/pool.
# The GPU workers have no disruption budget: one replica that waits for a GPU would use it up and
# block every drain. Their grace periods protect their tasks.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: generation.yaml
    target: {kind: Deployment, name: generator}
  - path: inference.yaml
    target: {kind: Deployment, name: triton|judge-worker|metrics-worker}
  - path: gpu.yaml
    target: {kind: Deployment, name: generator|triton|judge-worker|metrics-worker}
  - path: driver.yaml
    target: {kind: Deployment, name: generator|judge-worker|metrics-worker}
