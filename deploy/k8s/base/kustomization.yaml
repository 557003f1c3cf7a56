# Everything but the generators: an overlay adds ./generator once for each model, from ../models.
# No Deployment states its replicas, so an apply never undoes `kubectl scale` or an autoscaler.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bafis
resources:
  - namespace.yaml
  - network.yaml
  - weights.yaml
  - jobs.yaml
  - arena.yaml
  - ranking.yaml
  - metrics-api.yaml
  - metrics-worker.yaml
  - faces-api.yaml
  - faces-worker.yaml
  - judge-worker.yaml
  - triton.yaml
  - sweep.yaml
  - toolbox.yaml
components:
  - pod
# Their names end in a hash of their content, so a changed setting replaces the pods.
configMapGenerator:
  - name: bafis-settings
    literals:
      - HOME=/tmp
      - BAFIS_STUDY=/tmp/study
      - BAFIS_OPS_HOST=0.0.0.0
      - BAFIS_OPS_PORT=9100
      - AWS_EC2_METADATA_DISABLED=true
  - name: arena-settings
    literals:
      - BAFIS_ARENA_PUBLIC_URL=https://arena.example.org
      # The network policy lets only the ingress controller reach the arena.
      - BAFIS_ARENA_TRUSTED_PROXIES=10.0.0.0/8,100.64.0.0/10,172.16.0.0/12,192.168.0.0/16
      - BAFIS_ARENA_DRAIN_SECONDS=5
  - name: arena-config
    files: [arena.toml]
