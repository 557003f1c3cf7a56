# What pods have in common, and which pod gets what. Each pod's container is named main.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../restricted
patches:
  - path: settings.yaml
    target:
      kind: Deployment|Job
      name: arena|ranking|metrics-.*|faces-.*|generator|judge-worker|sweep|toolbox|migrate|triton-models
  - path: probes.yaml
    target:
      kind: Deployment|Job
      name: arena|ranking|metrics-.*|faces-.*|generator|judge-worker|sweep
  - path: migrated.yaml
    target:
      kind: Deployment|Job
      name: arena|metrics-.*|faces-worker|generator|judge-worker|sweep
  - path: database.yaml
    target:
      kind: Deployment|Job
      name: arena|ranking|metrics-.*|faces-worker|generator|judge-worker|sweep|toolbox|migrate
  - path: images.yaml
    target:
      kind: Deployment|Job
      name: arena|ranking|metrics-.*|faces-worker|generator|judge-worker|sweep|toolbox
  - path: broker.yaml
    target:
      kind: Deployment|Job
      name: metrics-.*|faces-worker|generator|judge-worker|sweep|toolbox
  - path: token.yaml
    target:
      kind: Deployment|Job
      name: arena|ranking|metrics-.*|faces-api|toolbox
  - path: triton.yaml
    target:
      kind: Deployment|Job
      name: metrics-.*|faces-.*|toolbox
  - path: ranking.yaml
    target:
      kind: Deployment|Job
      name: arena|metrics-.*|toolbox
  - path: faces.yaml
    target:
      kind: Deployment|Job
      name: metrics-api|toolbox
  - path: weights.yaml
    target:
      kind: Deployment|Job
      name: metrics-.*|faces-.*|generator|judge-worker|toolbox|triton-models
  - target: {kind: Deployment, name: arena}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/envFrom/-
        value: {configMapRef: {name: arena-settings}}
